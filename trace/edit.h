#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "trace/trace.h"

namespace commreplay {

// For whatever goes through the calls of all ranks one by one: an Error if they are too many.
void RequireRoomForCalls(int64_t calls);

// Gives a rank a program of its own that holds all its calls, in this order of their indices.
// Times, waits and work follow the calls. Compact() the trace afterwards.
void RearrangeCalls(Trace& trace, int32_t rank_index, std::span<const int32_t> order);

// Moves every moment that the rank recorded. Durations and gaps stay.
void ShiftClock(RankTrace& rank, int64_t shift_ns);

// Drops the calls for which keep(rank index, call index) is false, and returns how many. The work
// around them stays; trace/compute/cut.h drops that too. Ranks that shared a program or a graph and
// lose the same calls still share one.
int64_t KeepCalls(Trace& trace, const std::function<bool(int32_t, int32_t)>& keep);

}  // namespace commreplay
