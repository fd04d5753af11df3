#pragma once

#include "cli/flags/arguments.h"
#include "trace/trace.h"

namespace commreplay {

// -o and --to, for every command that writes a trace.
FlagGroup TraceOutputFlags();

// Writes the trace as those flags say. Its notes, and what the format cannot hold, go to standard
// error.
void WriteTrace(const Arguments& arguments, const Trace& trace);

}  // namespace commreplay
