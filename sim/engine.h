#pragma once

#include <cstdint>
#include <map>

#include "sim/system.h"
#include "trace/base/progress.h"
#include "trace/fill/schedule.h"
#include "trace/timings.h"

namespace commreplay {

struct SimulationOptions {
  Mode mode = Mode::kChained;
  // Ranks whose compute, and every operation they take part in, takes so many times as long.
  std::map<int32_t, double> slow_ranks;
  ProgressCallback progress;  // Counts operations.
};

// Runs one pass of a schedule from PrepareToRun. The same input always gives the same times.
Timings Simulate(const Schedule& schedule, const System& system, const SimulationOptions& options);

}  // namespace commreplay
