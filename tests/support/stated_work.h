#pragma once

#include <cstdint>
#include <vector>

#include "trace/compute/infer.h"

namespace commreplay {

// Compute after a call, and before any wait.
StatedCompute Overlap(int32_t call, int64_t duration_ns);

// Gives one rank, or else all, the graph of this compute.
Trace WithCompute(Trace trace, const std::vector<StatedCompute>& stated,
                  Maybe<int32_t> rank_index = {});

// When each of a rank's calls is ready if all take `call_ns`, and then when its work ends.
std::vector<int64_t> ReadyTimesNs(Trace trace, int64_t call_ns = 0, int32_t rank_index = 0);

}  // namespace commreplay
