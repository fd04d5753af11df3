#include "trace/match/agree.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/base/units.h"

namespace commreplay {
namespace {

enum class Field { kNone, kOp, kDtype, kSize, kRoot, kReduction };

template <typename T>
bool Differ(Maybe<T> a, Maybe<T> b) {
  return a && b && a != b;
}

template <typename Enum>
bool Differ(Enum a, Enum b) {
  return a != Enum::kUnknown && b != Enum::kUnknown && a != b;
}

// The size that all members must have in common.
Maybe<int64_t> CommonBytes(const Call& call, Maybe<int32_t> group_size) {
  if (call.op == Op::kAllToAll) return call.even ? call.in_bytes : Maybe<int64_t>();
  return ShareBytes(call, group_size.value_or(1));
}

Field FirstDifference(const Call& a, const Call& b, Maybe<int32_t> group_size) {
  if (a.op != b.op && !(IsPointToPoint(a.op) && IsPointToPoint(b.op))) return Field::kOp;
  if (a.op == Op::kBarrier) return Field::kNone;
  if (Differ(a.dtype, b.dtype)) return Field::kDtype;
  if (Differ(CommonBytes(a, group_size), CommonBytes(b, group_size))) return Field::kSize;
  if (HasRoot(a.op) && Differ(a.peer, b.peer)) return Field::kRoot;
  if (Reduces(a.op) && Differ(a.reduction, b.reduction)) return Field::kReduction;
  return Field::kNone;
}

std::string DescribePeer(const Group& group, int32_t position) {
  return group.members.empty() ? fmt::format("member {}", position)
                               : fmt::format("rank {}", group.members[position]);
}

std::string DescribeValue(Field field, const Call& call, const Group& group) {
  switch (field) {
    case Field::kDtype:
      return fmt::format("type {}", Name(call.dtype));
    case Field::kSize: {
      const int64_t bytes = *CommonBytes(call, group.size);
      if (call.dtype == Dtype::kUnknown) return Plural(bytes, "byte");
      return fmt::format("{} ({} bytes)", Plural(bytes / ElementBytes(call.dtype), "element"),
                         bytes);
    }
    case Field::kRoot:
      return "its root at " + DescribePeer(group, *call.peer);
    case Field::kReduction:
      return fmt::format("the reduction {}", Name(call.reduction));
    default:
      return fmt::format("the op {}", Name(call.op));
  }
}

Maybe<int64_t> ShareAt(const Trace& trace, CallRef ref, int32_t position,
                       std::vector<int64_t> Splits::*side) {
  const RankTrace& rank = trace.ranks[ref.rank_index];
  const Call& call = CallAt(trace, ref);
  if (call.splits) return (trace.programs[rank.program].splits[*call.splits].*side).at(position);
  const Maybe<int64_t> bytes = call.in_bytes ? call.in_bytes : call.out_bytes;
  const int64_t group_size = GroupOf(trace, rank, call).size.value_or(1);
  if (!call.even || !bytes || *bytes % (group_size * ElementBytes(call.dtype)) != 0) return {};
  return *bytes / group_size;
}

std::vector<int32_t> PositionsOf(const Trace& trace, const Group& group,
                                 std::span<const CallRef> members) {
  std::vector<int32_t> positions;
  for (const CallRef member : members) {
    positions.push_back(*PositionInGroup(group, trace.ranks[member.rank_index].rank));
  }
  return positions;
}

std::optional<std::string> FindUnequalSplit(const Trace& trace, const Group& group,
                                            std::span<const CallRef> members) {
  const std::vector<int32_t> positions = PositionsOf(trace, group, members);
  for (size_t from = 0; from < members.size(); ++from) {
    for (size_t to = 0; to < members.size(); ++to) {
      const Maybe<int64_t> sent = BytesSentTo(trace, members[from], positions[to]);
      const Maybe<int64_t> expected = BytesReceivedFrom(trace, members[to], positions[from]);
      if (!Differ(sent, expected)) continue;
      return fmt::format(
          "{} sends {} bytes to {}, but {} expects {}", DescribeCall(trace, members[from]), *sent,
          DescribePeer(group, positions[to]), DescribeCall(trace, members[to]), *expected);
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindUnequalTotals(const Trace& trace, const Group& group,
                                             std::span<const CallRef> members) {
  if (group.size != static_cast<int32_t>(members.size())) return std::nullopt;
  double sent = 0;  // A million members' sizes could pass 64 bits.
  double expected = 0;
  for (const CallRef member : members) {
    const Call& call = CallAt(trace, member);
    if (!call.in_bytes || !call.out_bytes) return std::nullopt;
    sent += static_cast<double>(*call.in_bytes);
    expected += static_cast<double>(*call.out_bytes);
  }
  if (sent == expected) return std::nullopt;
  return fmt::format("{}: the members of {} send {:.0f} bytes in all, but expect {:.0f}",
                     DescribeCall(trace, members.front()), Describe(group), sent, expected);
}

std::optional<std::string> FindUnpairedPermute(const Trace& trace, const Group& group,
                                               std::span<const CallRef> members) {
  const std::vector<int32_t> positions = PositionsOf(trace, group, members);
  std::vector<Maybe<int32_t>> sender_to(group.members.size());
  for (size_t index = 0; index < members.size(); ++index) {
    const Maybe<int32_t> peer = CallAt(trace, members[index]).peer;
    if (!peer) continue;
    if (sender_to[*peer]) {
      return fmt::format("{} sends to {}, and so does {}", DescribeCall(trace, members[index]),
                         DescribePeer(group, *peer), DescribePeer(group, *sender_to[*peer]));
    }
    sender_to[*peer] = positions[index];
  }
  for (size_t index = 0; index < members.size(); ++index) {
    const Maybe<int32_t> source = CallAt(trace, members[index]).source;
    if (!source || source == sender_to[positions[index]]) continue;
    if (std::binary_search(positions.begin(), positions.end(), *source)) {
      return fmt::format("{} expects data from {}, which does not send to it",
                         DescribeCall(trace, members[index]), DescribePeer(group, *source));
    }
  }
  return std::nullopt;
}

}  // namespace

std::string DescribeCall(const Trace& trace, CallRef ref) {
  const RankTrace& rank = trace.ranks[ref.rank_index];
  const Call& call = CallAt(trace, ref);
  std::string what(Name(call.op));
  if (Bytes(call)) what += " of " + FormatBytes(static_cast<double>(*Bytes(call)));
  if (IsPointToPoint(call.op) && call.peer) {
    what += call.op == Op::kSend ? " to " : " from ";
    what += DescribePeer(GroupOf(trace, rank, call), *call.peer);
  } else if (call.sequence) {
    what += fmt::format(", sequence number {}", *call.sequence);
  }
  return fmt::format("rank {}, call {} ({})", rank.rank, ref.call, what);
}

bool Agree(const Call& a, const Call& b, Maybe<int32_t> group_size) {
  return &a == &b || FirstDifference(a, b, group_size) == Field::kNone;
}

std::string DescribeDisagreement(const Trace& trace, CallRef odd, CallRef other) {
  const Call& odd_call = CallAt(trace, odd);
  const Call& other_call = CallAt(trace, other);
  const Group& group = GroupOf(trace, trace.ranks[odd.rank_index], odd_call);
  const Field field = FirstDifference(odd_call, other_call, group.size);
  return fmt::format("{} has {}, but {} has {}, on {}", DescribeCall(trace, odd),
                     DescribeValue(field, odd_call, group), DescribeCall(trace, other),
                     DescribeValue(field, other_call, group), Describe(group));
}

Maybe<int64_t> BytesSentTo(const Trace& trace, CallRef ref, int32_t position) {
  return ShareAt(trace, ref, position, &Splits::send_bytes);
}

Maybe<int64_t> BytesReceivedFrom(const Trace& trace, CallRef ref, int32_t position) {
  return ShareAt(trace, ref, position, &Splits::recv_bytes);
}

std::optional<std::string> FindUnequalExchange(const Trace& trace, const Group& group,
                                               std::span<const CallRef> members) {
  if (group.members.empty()) return std::nullopt;
  const Op op = CallAt(trace, members.front()).op;
  if (op == Op::kPermute) return FindUnpairedPermute(trace, group, members);
  if (op != Op::kAllToAll) return std::nullopt;
  if (std::any_of(members.begin(), members.end(),
                  [&](CallRef member) { return CallAt(trace, member).splits.has_value(); })) {
    if (auto fault = FindUnequalSplit(trace, group, members)) return fault;
  }
  return FindUnequalTotals(trace, group, members);
}

}  // namespace commreplay
