#pragma once

#include "trace/trace.h"

namespace commreplay {

// Gives each rank without a graph of its work the one that its calls imply: one thread, which waits
// where the calls say, and computes for whatever time the recording leaves between them.
void InferMissingWork(Trace& trace);

}  // namespace commreplay
