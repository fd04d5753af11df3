#pragma once

#include "cli/flags/arguments.h"
#include "report/nccl_tests/results.h"

namespace commreplay {

// The flags of every command that reads nccl-tests logs: --assume-op and --assume-ranks.
FlagGroup LogFlags();
LogAssumptions LogAssumptionsFrom(const Arguments& arguments);

// --max-slowdown, for the commands that take reruns.
Flag MaxSlowdownFlag();
double MaxSlowdownFrom(const Arguments& arguments);

}  // namespace commreplay
