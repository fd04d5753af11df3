#pragma once

#include <span>

#include "trace/trace.h"

namespace commreplay {

// Lets blocking calls of these ops run beside the work after them, which waits for them only at the
// rank's next call or at the end of the step. Every rank must have its graph.
//
//   before   [ kernel ][ call ][ kernel ][ next call ]
//   after    [ kernel ][ call ]
//                      [ kernel ][ next call ]
void OverlapCalls(std::span<const Op> ops, Trace& trace);

}  // namespace commreplay
