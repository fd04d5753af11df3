#include "trace/fill/stages.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace commreplay {
namespace {

// Whether each set of sends and receives in flight together would meet itself if every member
// issued it with its peers rotated: what it sends n places on, it receives from n places back.
bool IsRingExchange(std::span<const Call> calls, std::span<const int32_t> transfers,
                    int32_t position, int32_t size) {
  std::map<std::pair<int32_t, int64_t>, int> unmet;  // By distance and bytes.
  int64_t set_end = 0;
  for (const int32_t index : transfers) {
    const Call& call = calls[index];
    const bool coalesced =
        index > 0 && call.coalesced && call.coalesced == calls[index - 1].coalesced;
    if (!coalesced && index > set_end && !unmet.empty()) return false;
    // Only neighbours count as a set: a middle stage also passes on what it received earlier.
    set_end = call.wait_after.value_or(0) > 0 ? index + 1 : index;
    const int sign = call.op == Op::kSend ? 1 : -1;
    const std::pair key{(sign * (*call.peer - position) + size) % size, Bytes(call).value_or(0)};
    if ((unmet[key] += sign) == 0) unmet.erase(key);
  }
  return unmet.empty();
}

}  // namespace

StageFinder::StageFinder(const Trace& trace) : trace_(trace) {
  for (const RankTrace& rank : trace.ranks) {
    const std::span<const Call> calls = CallsOf(trace, rank);
    for (int32_t index = 0; index < std::ssize(calls); ++index) {
      if (!IsPointToPoint(calls[index].op)) continue;
      Transfers& transfers = transfers_[{rank.rank, rank.groups[calls[index].group_slot]}];
      transfers.calls.push_back(index);
      transfers.peers.insert(*calls[index].peer);
    }
  }
}

Maybe<int32_t> StageFinder::PipelineSpan(GroupId group, int32_t position) const {
  std::set<int32_t> reached{position};
  for (std::vector<int32_t> open{position}; !open.empty();) {
    const int32_t rank = trace_.groups[group].members[open.back()];
    open.pop_back();
    if (!IndexOfRank(trace_, rank)) return {};
    const auto found = transfers_.find({rank, group});
    if (found == transfers_.end()) continue;
    for (const int32_t peer : found->second.peers) {
      if (reached.insert(peer).second) open.push_back(peer);
    }
  }
  return *reached.rbegin() - *reached.begin();
}

std::optional<Stages> StageFinder::Find(const RankTrace& rank, GroupId group) const {
  const auto found = transfers_.find({rank.rank, group});
  if (found == transfers_.end()) return std::nullopt;
  const Transfers& transfers = found->second;
  const int32_t size = *trace_.groups[group].size;
  const int32_t position = *PositionInGroup(trace_.groups[group], rank.rank);
  if (IsRingExchange(CallsOf(trace_, rank), transfers.calls, position, size)) return std::nullopt;
  int32_t width = 0;
  for (const int32_t peer : transfers.peers) width = std::gcd(width, peer - position);
  if (width == 0) return std::nullopt;
  const Maybe<int32_t> span = PipelineSpan(group, position);
  const bool repeats = span && size % (*span + width) == 0;
  return Stages{.width = width, .period = repeats ? *span + width : size};
}

}  // namespace commreplay
