#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/arguments.h"
#include "trace/timings.h"
#include "trace/trace.h"

namespace commreplay {

// The flags of every command that reads a trace.
FlagGroup TraceFlags();

// A log may hold a watchdog's time-outs and no call.
enum class Needs : bool { kCalls, kCallsOrTimeouts };

// Reads `paths`, and edits the trace as those flags say.
Trace LoadTrace(const Arguments& arguments, std::span<const std::string> paths,
                Needs needs = Needs::kCalls);

// Whether those flags ask for other calls than the files hold.
bool ChangesCalls(const Arguments& arguments);

// Values that describe a trace. A bad one is an Error that names the flag.
Maybe<int32_t> CountFrom(const Arguments& arguments, std::string_view flag, int32_t most);
Dtype DtypeFrom(const Arguments& arguments, std::string_view flag, Dtype otherwise);
std::vector<Op> OpsFrom(const Arguments& arguments, std::string_view flag);

// --mode, for simulate and replay.
Flag ModeFlag();
Mode ModeFrom(const Arguments& arguments);

}  // namespace commreplay
