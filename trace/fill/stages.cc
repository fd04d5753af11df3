#include "trace/fill/stages.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace commreplay {
namespace {

// Whether each batch of sends and receives would meet itself if every member issued it with its
// peers rotated: what it sends n places on, it receives from n places back.
bool IsRingExchange(std::span<const Call> calls, int32_t slot, int32_t position, int32_t size) {
  std::map<std::pair<int32_t, int64_t>, int> unmet;  // By distance and bytes.
  int64_t batch_end = 0;
  for (int64_t index = 0; index < std::ssize(calls); ++index) {
    const Call& call = calls[index];
    if (call.group_slot != slot || !IsPointToPoint(call.op)) continue;
    const bool coalesced =
        index > 0 && call.coalesced && call.coalesced == calls[index - 1].coalesced;
    if (!coalesced && index > batch_end && !unmet.empty()) return false;
    // Only neighbours count as a batch: a middle stage also passes on what it received earlier.
    batch_end = call.wait_after.value_or(0) > 0 ? index + 1 : index;
    const int sign = call.op == Op::kSend ? 1 : -1;
    const std::pair key{(sign * (*call.peer - position) + size) % size, Bytes(call).value_or(0)};
    if ((unmet[key] += sign) == 0) unmet.erase(key);
  }
  return unmet.empty();
}

std::set<int32_t> PeersOn(const Trace& trace, const RankTrace& rank, GroupId group) {
  std::set<int32_t> peers;
  for (const Call& call : CallsOf(trace, rank)) {
    if (IsPointToPoint(call.op) && rank.groups[call.group_slot] == group) peers.insert(*call.peer);
  }
  return peers;
}

// The distance between the ends of the pipeline through `position`, if all of it was recorded.
Maybe<int32_t> PipelineSpan(const Trace& trace, GroupId group, int32_t position) {
  std::set<int32_t> reached{position};
  for (std::vector<int32_t> open{position}; !open.empty();) {
    const Maybe<int32_t> index = IndexOfRank(trace, trace.groups[group].members[open.back()]);
    open.pop_back();
    if (!index) return {};
    for (const int32_t peer : PeersOn(trace, trace.ranks[*index], group)) {
      if (reached.insert(peer).second) open.push_back(peer);
    }
  }
  return *reached.rbegin() - *reached.begin();
}

}  // namespace

std::vector<std::optional<Stages>> FindStages(const Trace& trace, const RankTrace& rank) {
  std::vector<std::optional<Stages>> stages(rank.groups.size());
  for (int32_t slot = 0; slot < std::ssize(rank.groups); ++slot) {
    const GroupId id = rank.groups[slot];
    const int32_t size = *trace.groups[id].size;
    const int32_t position = *PositionInGroup(trace.groups[id], rank.rank);
    if (IsRingExchange(CallsOf(trace, rank), slot, position, size)) continue;
    int32_t width = 0;
    for (const int32_t peer : PeersOn(trace, rank, id)) width = std::gcd(width, peer - position);
    if (width == 0) continue;
    const Maybe<int32_t> span = PipelineSpan(trace, id, position);
    const bool repeats = span && size % (*span + width) == 0;
    stages[slot] = {.width = width, .period = repeats ? *span + width : size};
  }
  return stages;
}

}  // namespace commreplay
