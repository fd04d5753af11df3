#pragma once

#include <span>
#include <string>

#include "cli/flags/arguments.h"
#include "sim/engine.h"
#include "trace/timings.h"

namespace commreplay {

// The flags of a dry run, for `simulate` and `replay --dry-run`: --system, its overrides and
// --slow-rank.
FlagGroup SimulateFlags();

SlowRanks SlowRanksFrom(const Arguments& arguments);

// Simulates the trace in `paths` as those flags say, and writes the report.
void RunDry(const Arguments& arguments, std::span<const std::string> paths, Mode mode);

}  // namespace commreplay
