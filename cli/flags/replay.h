#pragma once

#include <vector>

#include "cli/flags/arguments.h"
#include "replay/options.h"

namespace commreplay {

// The flags that only `replay` has, PARAM's among them.
std::vector<FlagGroup> ReplayFlags();

// Those of them that choose the back end and reach the ranks, for a command with its own traffic.
FlagGroup BackendFlags();
// Also reads --passes, if the command has it.
ReplayOptions BackendOptionsFrom(const Arguments& arguments);

// The mode, by --mode or by PARAM's flags for it.
Mode ReplayModeFrom(const Arguments& arguments);

// An Error for flags that contradict each other or would have no effect.
ReplayOptions ReplayOptionsFrom(const Arguments& arguments);

// Refuses flags that would change a dry run's traffic, and names those that it has no use for.
void CheckDryRunFlags(const Arguments& arguments);

// The ranks that --output-ranks names, or all.
std::vector<int32_t> OutputRanksFrom(const Arguments& arguments, int32_t world_size);

}  // namespace commreplay
