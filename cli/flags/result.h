#pragma once

#include "cli/flags/arguments.h"
#include "report/nccl_tests/results.h"
#include "trace/base/maybe.h"

namespace commreplay {

// The flags of every command that reads nccl-tests logs: --assume-op and --assume-ranks.
FlagGroup LogFlags();
LogAssumptions LogAssumptionsFrom(const Arguments& arguments);

// --max-slowdown, for the commands that take reruns.
Maybe<double> MaxSlowdownFrom(const Arguments& arguments);

}  // namespace commreplay
