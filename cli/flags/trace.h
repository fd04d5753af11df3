#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/arguments.h"
#include "trace/timings.h"
#include "trace/trace.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {

// The flags of every command that reads a trace.
FlagGroup TraceFlags();

// The further flags of commands that run or write a trace.
FlagGroup WhatIfFlags();

// From both groups: --ranks and --rebalance are what-ifs too.
WhatIfs WhatIfsFrom(const Arguments& arguments);

// A log may hold a watchdog's time-outs and no call.
enum class Needs : bool { kCalls, kCallsOrTimeouts };

// Reads `paths`, and edits the trace as those flags say.
Trace LoadTrace(const Arguments& arguments, std::span<const std::string> paths,
                Needs needs = Needs::kCalls);

// The same without the what-ifs: the selected part of the job as it was recorded.
Trace LoadRecordedTrace(const Arguments& arguments, std::span<const std::string> paths,
                        Needs needs = Needs::kCalls);

// Whether those flags ask for other calls than the files hold.
bool ChangesCalls(const Arguments& arguments);

// Values that describe a trace. A bad one is an Error that names the flag.
Maybe<int32_t> CountFrom(const Arguments& arguments, std::string_view flag, int32_t most);
Dtype DtypeFrom(const Arguments& arguments, std::string_view flag, Dtype otherwise);
std::vector<Op> OpsFrom(const Arguments& arguments, std::string_view flag);

// --mode, for simulate and replay. A what-if on the work implies paced, and refuses the others.
Flag ModeFlag();
Mode ModeFrom(const Arguments& arguments);
Mode CheckedMode(const Arguments& arguments, Mode asked);

}  // namespace commreplay
