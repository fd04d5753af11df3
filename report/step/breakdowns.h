#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "report/result.h"
#include "report/summarise/view.h"
#include "trace/compute/breakdown.h"
#include "trace/compute/steps.h"

namespace commreplay {

// How much later than the job's steps a rank's own lie on its GPU: its host may run ahead, or its
// clock be off. Moving all steps by one amount keeps their periods, so each adds up to its own.
int64_t ShiftOfStepsNs(std::span<const StepTime> job, std::span<const StepTime> own);

// Gives a result its breakdowns: of the pass, of the mean step, by step and by rank.
class BreakdownTally {
 public:
  BreakdownTally(const Trace& trace, RankRange ranks, std::span<const StepTime> steps);

  // `alike` are ranks shown, in rising order, all with this occupancy.
  void Add(std::span<const int32_t> alike, const Occupancy& occupancy, int64_t shift_ns);
  void Finish(bool with_waiting, Result& result) const;

 private:
  struct Sums {
    results::Breakdown total;
    double count = 0;

    void Add(const Breakdown& breakdown, double weight);
    [[nodiscard]] results::Breakdown Mean(bool with_waiting) const;
  };

  const Trace& trace_;
  RankRange ranks_;
  std::span<const StepTime> steps_;
  int32_t ranks_per_entry_;
  Sums pass_;
  Sums step_;
  std::vector<Sums> by_step_;
  std::vector<Sums> by_rank_;
};

}  // namespace commreplay
