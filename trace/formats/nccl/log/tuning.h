#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/base/maybe.h"
#include "trace/call.h"

namespace commreplay {

// What NCCL chose for a call, which a communicator's rank 0 logs in the subsystem TUNING:
//
//   to 2.22     4096 Bytes -> Algo 1 proto 0 time 8.6
//   2.23        AllGather: 4096 Bytes -> Algo 1 proto 0 time 8.6
//   from 2.24   AllGather: 512 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..3}
//   from 2.27   AllGather [Symmetric]: 512 Bytes -> Kernel AllGather_LL nchannels 4 nthreads 512
struct TuningMessage {
  std::optional<Op> op;
  int64_t bytes = 0;
  bool is_whole_buffer = false;  // As in the first two. Otherwise `bytes` is NCCL's count.
  Choice choice;
};
std::optional<TuningMessage> ParseTuningMessage(std::string_view text);

// Whether it may be about this call, whose count is `share_bytes`.
bool Describes(const TuningMessage& message, Op op, int64_t share_bytes, Maybe<int32_t> group_size);

}  // namespace commreplay
