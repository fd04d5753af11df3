#include "trace/buffers.h"

namespace commreplay {

void SetBytesRoundingUp(Call& call, int64_t bytes, int32_t group_size) {
  SetBuffers(call, ElementBytes(call.dtype), group_size);
  const int64_t elements = (bytes + *Bytes(call) - 1) / *Bytes(call);
  SetBuffers(call, elements * ElementBytes(call.dtype), group_size);
}

void SetSplits(Splits splits, Call& call, Program& program) {
  // Unsigned, so that impossible shares wrap around here and are refused by Validate().
  const auto total = [](const std::vector<int64_t>& shares) {
    uint64_t sum = 0;
    for (const int64_t bytes : shares) sum += bytes;
    return static_cast<int64_t>(sum);
  };
  call.even = false;
  call.in_bytes = total(splits.send_bytes);
  call.out_bytes = total(splits.recv_bytes);
  call.splits = static_cast<int32_t>(program.splits.size());
  program.splits.push_back(std::move(splits));
}

}  // namespace commreplay
