#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "replay/plan/plan.h"

namespace commreplay {

// Drained: puts a rank's launches on one stream, and has it wait for each.
void MakeSerial(std::span<Launch> launches);

// A stretch of one rank's launches during which a stream may have work in flight: from a launch on
// the idle stream to the rank's wait for the last one that followed it.
struct BusyPeriod {
  int32_t first_launch = 0;
  int32_t end_launch = 0;
  bool alone = true;  // No other stream is busy at any time in it.
};

struct BusyPeriods {
  std::vector<BusyPeriod> periods;  // In order of their first launch.
  std::vector<int32_t> of_launch;
};

BusyPeriods FindBusyPeriods(std::span<const Launch> launches);

// Fills in the plan's streams, launches and waits. Each wait of the rank becomes a dependency
// between streams, so that a device can honour it without the host; those that others imply are
// left out.
void SetLaunches(std::span<const Launch> launches, RankPlan& plan);

// Leaves only those launches timed that can be the first or the last of a batch or of the pass.
void TimeOnlyBatches(int32_t calls_per_batch, RankPlan& plan);

}  // namespace commreplay
