#pragma once

#include "trace/trace.h"

namespace commreplay {

// Sends the same elements in another floating-point type. Integers stay, and either of send and
// recv stands for both. The members of each operation must agree on its type, as in a schedule.
void CastCalls(Op op, Dtype dtype, Trace& trace);

}  // namespace commreplay
