#pragma once

#include "trace/trace.h"

namespace commreplay {

// For a trace that is about to lose calls, whose time would then pass for compute: the gaps that
// follow from recorded times become Call::compute_ns. Starts without durations stay as they are.
void StateGaps(Trace& trace);

// For a trace whose traffic is about to change: recorded latencies no longer hold, so the gaps are
// stated and those times dropped.
void ReplaceLatenciesWithGaps(Trace& trace);

}  // namespace commreplay
