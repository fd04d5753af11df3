#pragma once

#include <cstdint>
#include <vector>

#include "trace/compute/infer.h"

namespace commreplay {

// The short way to state compute, in version 1 and by hand.
struct ComputeAround {
  Maybe<int64_t> compute_ns;  // Before the call, and after any wait.
  Maybe<int64_t> overlap_ns;  // After the call, and before any wait.
};

inline void Append(const ComputeAround& around, int32_t call, std::vector<StatedCompute>& stated) {
  if (around.compute_ns) stated.push_back({call, *around.compute_ns});
  if (around.overlap_ns) stated.push_back({call + 1, *around.overlap_ns, /*overlaps=*/true});
}

}  // namespace commreplay
