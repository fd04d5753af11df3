#pragma once

#include <cstdint>
#include <map>

#include "sim/prices.h"
#include "trace/base/progress.h"
#include "trace/fill/schedule.h"
#include "trace/timings.h"

namespace commreplay {

struct System;

// By rank, how many times as long its compute takes, and every operation that it takes part in.
using SlowRanks = std::map<int32_t, double>;

struct SimulationOptions {
  Mode mode = Mode::kChained;
  SlowRanks slow_ranks;       // A note gives the pass with and without them.
  ProgressCallback progress;  // Counts operations.
  bool instant = false;       // An operation ends as its last member arrives.
  Prices prices = Prices::kExpected;
};

// Runs one pass of a schedule from PrepareToRun. The same input always gives the same times.
// One from FoldForSystem stays folded if it was folded for this system and these slow ranks.
Timings Simulate(const Schedule& schedule, const System& system, const SimulationOptions& options);

}  // namespace commreplay
