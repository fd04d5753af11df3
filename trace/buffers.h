#pragma once

#include <cstdint>

#include "trace/call.h"

namespace commreplay {

// Makes `bytes` the larger buffer, rounded up to whole elements for each member. Not for a barrier.
void SetBytesRoundingUp(Call& call, int64_t bytes, int32_t group_size);

// Adds the splits to the program, and makes the call the uneven all_to_all that they describe.
void SetSplits(Splits splits, Call& call, Program& program);

}  // namespace commreplay
