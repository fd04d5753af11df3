#include "trace/call.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// How many shares each buffer holds; 0 where the op has no such buffer.
struct Shares {
  int64_t in;
  int64_t out;
};

Shares SharesOf(Op op, int32_t group_size) {
  switch (op) {
    case Op::kAllGather:
    case Op::kGather:
      return {1, group_size};
    case Op::kReduceScatter:
    case Op::kScatter:
      return {group_size, 1};
    case Op::kAllToAll:
      return {group_size, group_size};
    case Op::kSend:
      return {1, 0};
    case Op::kRecv:
      return {0, 1};
    case Op::kBarrier:
      return {0, 0};
    default:
      return {1, 1};
  }
}

}  // namespace

Maybe<int64_t> Bytes(const Call& call) {
  return call.in_bytes.value_or(-1) >= call.out_bytes.value_or(-1) ? call.in_bytes : call.out_bytes;
}

void SetBuffers(Call& call, int64_t share_bytes, int32_t group_size) {
  const auto buffer = [&](int64_t shares) -> Maybe<int64_t> {
    if (shares == 0) return {};
    if (share_bytes < 0 || share_bytes > kMaxMessageBytes / shares) {
      throw Error("{} of {} bytes on {} is impossible; a buffer holds 0 to {}", Name(call.op),
                  share_bytes, Plural(group_size, "rank"), FormatBytes(kMaxMessageBytes));
    }
    return share_bytes * shares;
  };
  const Shares shares = SharesOf(call.op, group_size);
  call.in_bytes = buffer(shares.in);
  call.out_bytes = buffer(shares.out);
}

Maybe<int64_t> ShareBytes(const Call& call, int32_t group_size) {
  if (call.op == Op::kBarrier) return 0;
  const Shares shares = SharesOf(call.op, group_size);
  const auto share_of = [](Maybe<int64_t> bytes, int64_t count) -> Maybe<int64_t> {
    if (!bytes || count == 0) return {};
    return *bytes / count;
  };
  const Maybe<int64_t> from_in = share_of(call.in_bytes, shares.in);
  const Maybe<int64_t> from_out = share_of(call.out_bytes, shares.out);
  // The buffer of a single share is the one that every member has.
  const bool in_first = shares.in <= shares.out;
  const Maybe<int64_t> first = in_first ? from_in : from_out;
  const Maybe<int64_t> second = in_first ? from_out : from_in;
  return first.value_or(0) > 0 || !second ? first : second;
}

Maybe<int32_t> GroupSizeFromBuffers(Op op, Maybe<int64_t> input, Maybe<int64_t> output) {
  if (op != Op::kAllGather && op != Op::kReduceScatter) return {};
  const int64_t share = std::min(input.value_or(0), output.value_or(0));
  const int64_t whole = std::max(input.value_or(0), output.value_or(0));
  if (share <= 0 || whole % share != 0 || whole / share > kMaxRanks) return {};
  return static_cast<int32_t>(whole / share);
}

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
