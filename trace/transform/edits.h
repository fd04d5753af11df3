#pragma once

#include "trace/transform/select.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {

// All that a user may ask to have changed in a trace.
struct TraceEdits {
  bool salvage = false;  // Drops the calls past the end of another member's log.
  Selection selection;
  WhatIfs what_ifs;
};

// Aligns the ranks' clocks, and then makes the edits in the order above: the selection spares the
// what-ifs work.
Trace ApplyEdits(Trace trace, const TraceEdits& edits);

}  // namespace commreplay
