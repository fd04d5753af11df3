#pragma once

#include <cstdint>

#include "trace/transform/select.h"

namespace commreplay {

// All that a user may ask to have changed in a trace.
struct TraceEdits {
  bool salvage = false;  // Drops the calls past the end of another member's log.
  Selection selection;
  bool rebalance = false;
  Maybe<int32_t> ranks;
};

// Aligns the ranks' clocks, and then makes the edits in the order above: the selection spares the
// others work, and equal splits need no matrix to be fitted.
Trace ApplyEdits(Trace trace, const TraceEdits& edits);

}  // namespace commreplay
