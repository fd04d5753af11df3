#pragma once

#include <cstdint>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// Adds every absent rank as a copy of a recorded one in the same pipeline stage, with that one's
// groups and peers moved along. Returns, by rank, the recorded rank that it copies or is. Members
// and peers must be known. A stage without a recorded rank is an Error.
//
// The copies of an uneven all_to_all or a permute do not fit together yet: see complete.h.
std::vector<int32_t> FillRanks(Trace& trace);

}  // namespace commreplay
