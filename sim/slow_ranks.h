#pragma once

#include <cstdint>

#include "sim/engine.h"

// The what-if of ranks that are slower than the others.
namespace commreplay {

// An Error for a rank that the job lacks or a factor out of range.
void CheckSlowRanks(const SlowRanks& slow_ranks, int32_t world_size);

// A simulated pass on its slowest rank.
int64_t PassNs(const Timings& timings);

// Adds the setting, and a note that compares the pass with the one in which no rank is slow.
void NoteSlowRanks(const SlowRanks& slow_ranks, int64_t healthy_ns, Timings& timings);

}  // namespace commreplay
