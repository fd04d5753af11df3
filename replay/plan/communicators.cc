#include "replay/plan/communicators.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "trace/base/units.h"

namespace commreplay {
namespace {

void Add(Communicators& all, int32_t id, std::span<const int32_t> ranks, bool is_pair,
         const std::string& description) {
  std::vector<bool> taken(all.rounds + 1);
  for (const int32_t rank : ranks) {
    for (const Membership& other : all.of_rank[rank]) taken[other.round] = true;
  }
  const auto round = static_cast<int32_t>(std::ranges::find(taken, false) - taken.begin());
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
      Add(all, entry->second, group.members, /*is_pair=*/false, Describe(group));
    } else if (is_new) {
      Add(all, entry->second, pair, /*is_pair=*/true,
          fmt::format("the pair of {} in {}", FormatRanks(pair), Describe(group)));
    }
  }
  for (std::vector<Membership>& own : all.of_rank) std::ranges::sort(own, {}, &Membership::round);
  return all;
}

}  // namespace commreplay
