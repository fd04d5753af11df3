#include "replay/plan/communicators.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "trace/base/units.h"

namespace commreplay {
namespace {

// The rounds in which one rank makes a communicator.
struct BusyRounds {
  int32_t first_free = 0;
  std::set<int32_t> taken;  // Those after it.
};

// The first round in which all these ranks are free.
int32_t TakeRound(std::span<const int32_t> ranks, std::vector<BusyRounds>& by_rank) {
  int32_t round = 0;
  for (const int32_t rank : ranks) round = std::max(round, by_rank[rank].first_free);
  const auto is_busy = [&](int32_t rank) { return by_rank[rank].taken.contains(round); };
  while (std::ranges::any_of(ranks, is_busy)) ++round;
  for (const int32_t rank : ranks) {
    BusyRounds& busy = by_rank[rank];
    busy.taken.insert(round);
    while (busy.taken.erase(busy.first_free) > 0) ++busy.first_free;
  }
  return round;
}

void Add(Communicators& all, std::vector<BusyRounds>& busy, int32_t id,
         std::span<const int32_t> ranks, bool is_pair, const std::string& description) {
  const int32_t round = TakeRound(ranks, busy);
  all.rounds = std::max(all.rounds, round + 1);
  const auto size = static_cast<int32_t>(ranks.size());
  for (int32_t position = 0; position < size; ++position) {
    all.of_rank[ranks[position]].push_back({id, round, size, position, is_pair, description});
  }
}

}  // namespace

Communicators AssignCommunicators(const Schedule& schedule, const std::vector<bool>& wants_pair) {
  Communicators all;
  all.of_rank.resize(schedule.trace.world_size);
  std::vector<BusyRounds> busy(schedule.trace.world_size);
  using Pair = std::array<int32_t, 2>;
  constexpr Pair kWholeGroup = {kNobody, kNobody};
  std::map<std::pair<GroupId, Pair>, int32_t> ids;
  for (const Operation& operation : schedule.operations) {
    const Group& group = schedule.trace.groups[operation.group];
    Pair pair = kWholeGroup;
    if (wants_pair[all.of_operation.size()] && group.members.size() > 2) {
      const std::span<const CallRef> ends = MembersOf(schedule, operation);
      const auto [low, high] = std::minmax(ends[0].rank_index, ends[1].rank_index);
      if (low != high) pair = {low, high};
    }
    const auto [entry, is_new] = ids.try_emplace({operation.group, pair}, ids.size());
    all.of_operation.push_back(entry->second);
    if (is_new && pair == kWholeGroup) {
      Add(all, busy, entry->second, group.members, /*is_pair=*/false, Describe(group));
    } else if (is_new) {
      Add(all, busy, entry->second, pair, /*is_pair=*/true,
          fmt::format("the pair of {} in {}", FormatRanks(pair), Describe(group)));
    }
  }
  for (std::vector<Membership>& own : all.of_rank) std::ranges::sort(own, {}, &Membership::round);
  return all;
}

}  // namespace commreplay
