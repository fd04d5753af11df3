#include "report/summarise/view.h"

#include <algorithm>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/units.h"
#include "trace/match/unfold.h"

namespace commreplay {

RankRange RanksShown(const Trace& trace, Maybe<int32_t> only_rank) {
  if (!only_rank) return {0, static_cast<int32_t>(trace.ranks.size())};
  if (const Maybe<int32_t> index = IndexOfRank(trace, *only_rank)) return {*index, *index + 1};
  std::vector<int32_t> present;
  present.reserve(trace.ranks.size());
  for (const RankTrace& rank : trace.ranks) present.push_back(rank.rank);
  throw Error("--rank {}: the trace holds only {}", *only_rank, FormatRanks(present));
}

std::vector<RankClass> ClassesShown(const Trace& trace, const Pass& pass, RankRange ranks) {
  if (ShowsAll(trace, ranks)) return RankClasses(pass.folding.get(), trace.ranks.size());
  return {{ranks.begin, 1}};
}

std::span<const Pass> PassesOrUntimed(const Timings& timings) {
  static const Pass untimed;
  return timings.passes.empty() ? std::span(&untimed, 1) : std::span(timings.passes);
}

Maybe<int32_t> PeerRank(const Group& group, const Call& call) {
  return call.peer && !group.members.empty() ? group.members[*call.peer] : Maybe<int32_t>();
}

Maybe<int64_t> SendUntilReceivedNs(const MatchedTrace& matched, const Pass& pass, CallRef ref) {
  const CallTime time = TimeOf(pass, ref);
  if (!time.start_ns || !time.duration_ns || CallAt(matched.trace, ref).op != Op::kSend) {
    return time.duration_ns;
  }
  int64_t duration_ns = *time.duration_ns;
  const Operation& operation = matched.operations[matched.operation_of[ref.rank_index][ref.call]];
  for (const CallRef member : MembersOf(matched, operation)) {
    const CallTime other = TimeOf(pass, member);
    if (!other.start_ns || !other.duration_ns) continue;
    duration_ns = std::max(duration_ns, *other.start_ns + *other.duration_ns - *time.start_ns);
  }
  return duration_ns;
}

Maybe<int64_t> UntilDeliveredNs(const MatchedTrace& matched, const Pass& pass, Source source,
                                CallRef ref) {
  return source == Source::kSimulated ? SendUntilReceivedNs(matched, pass, ref)
                                      : TimeOf(pass, ref).duration_ns;
}

double TimedCall::WaitingUs(int64_t shortest_ns) const {
  if (*duration_ns == shortest_ns) return 0;
  const double waiting_us = Microseconds(*duration_ns - shortest_ns);
  if (!call->coalesced) return std::min(waiting_us, time_us);
  return waiting_us * (time_us / Microseconds(*duration_ns));
}

const TimedOperation* OperationWalk::Next() {
  while (next_ < std::ssize(matched_.operations)) {
    current_ = {.id = next_};
    Gather(matched_.operations[next_++]);
    if (!current_.shown.empty()) return &current_;
  }
  return nullptr;
}

bool OperationWalk::IsShown(int32_t rank_index) const {
  return shows_all_ || ClassOfRank(matched_.folding(), rank_index) ==
                           ClassOfRank(matched_.folding(), ranks_.begin);
}

void OperationWalk::Gather(const Operation& operation) {
  members_.clear();
  bool all_timed = operation.complete;
  int64_t shortest_ns = std::numeric_limits<int64_t>::max();
  int64_t longest_ns = 0;
  // The members shown are neighbours: all of them, one, or both ends of a send to oneself.
  size_t shown_end = 0;
  size_t shown_count = 0;
  // A send's kernel moves the data itself, and GPUs' clocks agree too roughly to improve on that.
  const bool ends_with_its_data =
      source_ == Source::kRecorded && matched_.trace.clock != Clock::kHost;
  for (const CallRef ref : MembersOf(matched_, operation)) {
    const Maybe<int64_t> duration_ns = UntilDeliveredNs(matched_, pass_, source_, ref);
    const Maybe<int64_t> delivered_ns =
        ends_with_its_data ? duration_ns : SendUntilReceivedNs(matched_, pass_, ref);
    const int64_t held_ns = TimeOf(pass_, ref).duration_ns.value_or(0);
    const Call& call = CallAt(matched_.trace, ref);
    const LaunchShare* share = call.coalesced ? shares_.Find(ref) : nullptr;
    const int32_t alike = WeightOfMember(matched_, operation, members_.size());
    members_.push_back({&call, ref.rank_index, delivered_ns,
                        share != nullptr ? share->time_us : Microseconds(held_ns), alike,
                        shows_all_ ? alike : 1});
    if (share != nullptr && share->shares_links) current_.shares_links = true;
    const bool shown = IsShown(ref.rank_index);
    if (shown) {
      shown_end = members_.size();
      ++shown_count;
    }
    if (!duration_ns) {
      all_timed = false;
      continue;
    }
    shortest_ns = std::min(shortest_ns, *delivered_ns);
    longest_ns = std::max(longest_ns, *duration_ns);
    if (shown) current_.latency_ns = std::max(current_.latency_ns.value_or(0), *duration_ns);
  }
  current_.group = operation.group;
  current_.count = shows_all_ ? WeightOf(matched_, operation) : 1;
  current_.local = IsLocal(matched_.trace, matched_.trace.groups[operation.group].size);
  current_.members = members_;
  current_.shown = current_.members.subspan(shown_end - shown_count, shown_count);
  if (all_timed) {
    current_.shortest_ns = shortest_ns;
    current_.skew_ns = longest_ns - shortest_ns;
    const Op op = members_.front().call->op;
    current_.buffered = (HasRoot(op) || HasPeer(op)) && MissEachOther(operation);
  }
}

bool OperationWalk::MissEachOther(const Operation& operation) const {
  int64_t last_start_ns = std::numeric_limits<int64_t>::min();
  int64_t first_end_ns = std::numeric_limits<int64_t>::max();
  for (const CallRef ref : MembersOf(matched_, operation)) {
    const CallTime time = TimeOf(pass_, ref);
    if (!time.start_ns) return false;
    last_start_ns = std::max(last_start_ns, *time.start_ns);
    first_end_ns = std::min(first_end_ns, *time.start_ns + *time.duration_ns);
  }
  return first_end_ns < last_start_ns;
}

}  // namespace commreplay
