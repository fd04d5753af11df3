#pragma once

#include "trace/call.h"

namespace commreplay {

// torch.distributed and torchcomms take one tensor for these ops, and pass it as both buffers.
constexpr Buffers BuffersInPytorch(Op op) {
  const bool has_one_tensor = op == Op::kAllReduce || op == Op::kBroadcast || op == Op::kReduce;
  return has_one_tensor ? Buffers::kInPlace : Buffers::kUnknown;
}

}  // namespace commreplay
