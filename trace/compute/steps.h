#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "trace/compute/play.h"
#include "trace/timings.h"

// Where steps begin and end. Their work overlaps, so a step's first activity and its last lie
// further apart than its period:
//
//   host   [ step 1 ][ step 2 ][ step 3 ]
//   GPU    ..0 ][   step 1   ][   step 2   ][   step 3   ]
//
// So hosts and GPUs are timed apart, and the slower of the two gives the period. On either, a step
// ends when the last rank has ended it, and begins when the last rank has ended the one before.
namespace commreplay {

struct StepTime {
  int32_t step = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  friend bool operator==(const StepTime&, const StepTime&) = default;
};

// One rank's whole steps on its GPU, or in all its work if the graph is no GPU's profile.
std::vector<StepTime> DeviceSteps(const WorkGraph& graph, std::span<const ActivityTime> times);

// Gathers a job's steps from one rank at a time.
class JobSteps {
 public:
  void AddRank(const WorkGraph& graph, std::span<const ActivityTime> times);

  // In order. Where the ranks' windows differ, the steps that most of them hold.
  [[nodiscard]] std::vector<StepTime> Steps() const;

 private:
  struct Tally {
    StepTime latest;
    int32_t ranks = 0;
  };
  std::array<std::map<int32_t, Tally>, 2> tallies_;  // For hosts and for devices, by step.
};

Maybe<double> MeanPeriodNs(std::span<const StepTime> steps);

// The mean period of the job's whole steps, if it has any: as recorded, or in a paced pass.
Maybe<double> RecordedStepTimeNs(const Trace& trace);
Maybe<double> StepTimeNs(const Trace& trace, const Pass& pass);

}  // namespace commreplay
