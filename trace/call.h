#pragma once

#include <cstdint>
#include <vector>

#include "trace/base/maybe.h"
#include "trace/blocks.h"
#include "trace/choice.h"
#include "trace/dtype.h"
#include "trace/library.h"
#include "trace/op.h"

namespace commreplay {

// Whether a collective's output overwrites its input, or its own share of the larger buffer.
enum class Buffers : uint8_t { kUnknown, kInPlace, kOutOfPlace };

// One rank's part in an operation. What the source did not record stays unknown.
//
// Nothing here names a rank: the group is a slot in the rank's own list and peers are positions in
// the group. That is what lets ranks that run the same program share it.
struct Call {
  Op op = Op::kBarrier;
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;
  // An all_to_all known to give every member an equal share. If this is false and there are no
  // `splits`, the shares were not recorded.
  bool even = false;
  Library library = Library::kBackend;
  Choice choice;  // As recorded. It holds only for the recording's own size, group and machine.
  Buffers buffers = Buffers::kUnknown;
  int32_t group_slot = 0;

  // A send has only input, a receive only output, a barrier neither. Away from the root, the side
  // of a rooted op that only the root uses may be zero or unknown.
  Maybe<int64_t> in_bytes;
  Maybe<int64_t> out_bytes;

  // The root of a rooted op, the destination of a send or permute, the source of a receive.
  Maybe<int32_t> peer;
  // The member that a permute receives from. A permute may have no source, or no destination.
  Maybe<int32_t> source;
  // An index into Program::splits.
  Maybe<int32_t> splits;

  // Calls on one stream run one after the other. See trace/launch.h for unknown values here.
  Maybe<int32_t> stream;
  // Neighbouring calls with the same value were issued together, as one NCCL group.
  Maybe<int32_t> coalesced;
  // How many later calls the rank issues before it waits for this one: 0 for a blocking call.
  Maybe<int32_t> wait_after;

  Maybe<int32_t> step;
  BlockId block = kNoBlock;

  // A collective's number in its group: equal on all members, and rising from call to call, though
  // coalesced calls may share one. Sends and receives pair in order, whatever this says.
  Maybe<int64_t> sequence;

  friend bool operator==(const Call&, const Call&) = default;
};

// An uneven all_to_all's bytes to and from each member, the rank's own share included.
struct Splits {
  std::vector<int64_t> send_bytes;
  std::vector<int64_t> recv_bytes;

  friend bool operator==(const Splits&, const Splits&) = default;
};

// Calls in the order in which a rank issued them.
struct Program {
  std::vector<Call> calls;
  std::vector<Splits> splits;

  friend bool operator==(const Program&, const Program&) = default;
};

// A call's time runs from reaching the head of its stream to completing.
struct CallTime {
  Maybe<int64_t> start_ns;
  Maybe<int64_t> duration_ns;

  friend bool operator==(const CallTime&, const CallTime&) = default;
};

// nccl-tests' size: the larger of the two buffers.
Maybe<int64_t> Bytes(const Call& call);

// Sets both buffers from the count that NCCL takes, in bytes: one member's share for all_gather,
// reduce_scatter, all_to_all, gather and scatter, and the whole message for the other ops.
void SetBuffers(Call& call, int64_t share_bytes, int32_t group_size);

// The reverse of SetBuffers, from whichever buffer tells it. Not for an uneven all_to_all.
Maybe<int64_t> ShareBytes(const Call& call, int32_t group_size);

// The size of the group that an all_gather's or reduce_scatter's two buffers imply, in any one
// unit.
Maybe<int32_t> GroupSizeFromBuffers(Op op, Maybe<int64_t> input, Maybe<int64_t> output);

// Makes `bytes` the larger buffer, rounded up to whole elements for each member. Not for a barrier.
void SetBytesRoundingUp(Call& call, int64_t bytes, int32_t group_size);

// Adds the splits to the program, and makes the call the uneven all_to_all that they describe.
void SetSplits(Splits splits, Call& call, Program& program);

}  // namespace commreplay
