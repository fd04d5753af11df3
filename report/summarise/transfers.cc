#include "report/summarise/transfers.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace commreplay {
namespace {

bool IsNegligible(int64_t part, int64_t whole) { return part <= whole / 20; }

// The most that may lie between the two ends of a send, at default settings. Unknown for a sender
// on CPUs, since MPI_Bsend buffers any size.
Maybe<int64_t> BufferedBytes(const Call& call, Clock clock) {
  constexpr int64_t kSocketBytes = 16 << 20;  // Linux gives TCP's two ends 4 and 6 MiB.
  constexpr int64_t kChannelBytes = 4 << 20;  // NCCL_BUFFSIZE, or 8 steps of NVLink's chunks.
  constexpr int64_t kMostChannels = 64;
  if (clock == Clock::kHost) return call.op == Op::kRecv ? kSocketBytes : Maybe<int64_t>();
  return kChannelBytes * (call.choice.channels > 0 ? call.choice.channels : kMostChannels);
}

// MPI sends small shares eagerly. The last member to arrive then finds the others' in its buffers,
// and returns before its own have crossed the network.
bool MayOnlyTouchBuffers(const MatchedTrace& matched, const TimedOperation& operation) {
  constexpr int64_t kEagerBytes = 256 << 10;
  const Trace& trace = matched.trace;
  const Call& call = *operation.members.front().call;
  if (trace.clock != Clock::kHost || call.op != Op::kAllToAll) return false;
  if (Bytes(call).value_or(0) > kEagerBytes * std::ssize(operation.members)) return false;
  const std::span<const CallRef> members = MembersOf(matched, matched.operations[operation.id]);
  const std::string& host = trace.ranks[members.front().rank_index].host;
  return host.empty() || std::ranges::any_of(members, [&](CallRef member) {
           return trace.ranks[member.rank_index].host != host;
         });
}

// An all_reduce's buffers do not tell its group, so it may have been several on smaller groups.
bool MayBeOnSubgroups(const Trace& trace, const TimedOperation& operation) {
  const Group& group = trace.groups[operation.group];
  return trace.coverage.groups_guessed && operation.members.front().call->op == Op::kAllReduce &&
         group.name.empty() && group.size == trace.world_size && trace.world_size > 2;
}

}  // namespace

std::optional<TransferTime> RecordedTransfers::Of(const TimedOperation& operation) {
  if (matched_.trace.coverage.enqueue_times || !operation.latency_ns) return std::nullopt;
  if (MayBeOnSubgroups(matched_.trace, operation)) {
    return TransferTime{.time_us = Microseconds(*operation.latency_ns), .group_is_guessed = true};
  }
  const Op op = operation.members.front().call->op;
  if (!HasRoot(op) && !HasPeer(op)) return OfLastArrival(operation);
  const std::optional<TransferTime> seen = FromStartToEnd(operation);
  if (!IsPointToPoint(op) || (seen && seen->is_exact)) return seen;
  const std::optional<TransferTime> beyond = BeyondBuffers(operation);
  return !seen || (beyond && beyond->time_us < seen->time_us) ? beyond : seen;
}

// The member that arrives last does not wait.
std::optional<TransferTime> RecordedTransfers::OfLastArrival(const TimedOperation& operation) {
  if (!operation.shortest_ns) return TransferTime{Microseconds(*operation.latency_ns)};
  const int64_t time_ns = *operation.shortest_ns;
  if (MayOnlyTouchBuffers(matched_, operation) && !IsNegligible(*operation.skew_ns, time_ns)) {
    return TransferTime{Microseconds(time_ns + *operation.skew_ns)};
  }
  const TimedCall& last =
      *std::ranges::find(operation.members, operation.shortest_ns, &TimedCall::duration_ns);
  return TransferTime{Microseconds(time_ns),
                      IsNegligible(slack_.InLastNs(RefOf(operation, last), time_ns), time_ns)};
}

// The data left no sooner than its sender started, and had arrived when its receiver ended. That is
// the transfer if nobody came late.
std::optional<TransferTime> RecordedTransfers::FromStartToEnd(const TimedOperation& operation) {
  if (!operation.shortest_ns) return std::nullopt;
  int64_t time_ns = 0;
  int64_t doubt_ns = 0;
  int64_t last_start_ns = std::numeric_limits<int64_t>::min();
  std::optional<Hop> longest;
  for (const Hop& hop : HopsOf(matched_, matched_.operations[operation.id])) {
    const CallTime from = TimeOf(pass_, hop.from);
    const CallTime to = TimeOf(pass_, hop.to);
    if (!from.start_ns || !to.start_ns) return std::nullopt;
    const Maybe<int64_t> margin_ns = margins_.MarginNs(hop);
    if (!margin_ns) return std::nullopt;
    last_start_ns = std::max({last_start_ns, *from.start_ns, *to.start_ns});
    const int64_t hop_ns = *to.start_ns + *to.duration_ns - *from.start_ns + *margin_ns;
    if (hop_ns <= time_ns) continue;
    time_ns = hop_ns;
    doubt_ns = std::abs(*margin_ns);
    longest = hop;
  }
  if (!longest) return std::nullopt;
  doubt_ns += last_start_ns - *TimeOf(pass_, longest->from).start_ns;
  doubt_ns += slack_.InLastNs(longest->to, time_ns);
  // Even one host's GPUs stamp their kernels some microseconds apart.
  time_ns = std::max(time_ns, *operation.shortest_ns);
  return TransferTime{Microseconds(time_ns), IsNegligible(doubt_ns, time_ns)};
}

// What the buffers cannot hold crossed the link during each end's call.
std::optional<TransferTime> RecordedTransfers::BeyondBuffers(const TimedOperation& operation) {
  std::optional<TransferTime> best;
  for (const TimedCall& end : operation.members) {
    const int64_t bytes = Bytes(*end.call).value_or(0);
    const int64_t moved_bytes =
        bytes - BufferedBytes(*end.call, matched_.trace.clock).value_or(bytes);
    if (!end.duration_ns || moved_bytes <= 0) continue;
    const double time_us = Microseconds(*end.duration_ns) * static_cast<double>(bytes) /
                           static_cast<double>(moved_bytes);
    if (best && best->time_us <= time_us) continue;
    const int64_t slack_ns = slack_.InLastNs(RefOf(operation, end), *end.duration_ns);
    best = {time_us, end.duration_ns == operation.shortest_ns &&
                         IsNegligible(bytes - moved_bytes, bytes) &&
                         IsNegligible(slack_ns, *end.duration_ns)};
  }
  return best;
}

CallRef RecordedTransfers::RefOf(const TimedOperation& operation, const TimedCall& member) const {
  return MembersOf(matched_, matched_.operations[operation.id])[&member - operation.members.data()];
}

}  // namespace commreplay
