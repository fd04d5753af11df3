#include "trace/match/fold.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <utility>

#include "trace/match/members.h"
#include "trace/match/seats.h"

namespace commreplay {
namespace {

constexpr int32_t kFewestRanks = 16;

// A chain of groups takes a round for each of its links. So after the usual few rounds, refinement
// goes on only while it has cost less than the unfolded job: so many visits take as long as a call.
constexpr int64_t kUsualRounds = 8;
constexpr int64_t kVisitsPerCall = 16;

std::vector<uint64_t> RankColours(const Trace& trace, std::span<const uint64_t> marks) {
  std::vector<uint64_t> colours = SeatsOf(trace);
  for (const RankTrace& rank : trace.ranks) {
    uint64_t& colour = colours[rank.rank];
    colour = Mixed(colour, rank.program, rank.work.value_or(-1), rank.work_origin_ns.value_or(-1),
                   marks.empty() ? 0 : marks[rank.rank]);
    if (rank.work) continue;
    // Its work will be inferred from these.
    for (const CallTime& time : rank.times) {
      colour = Mixed(colour, time.start_ns.value_or(-1), time.duration_ns.value_or(-1));
    }
  }
  return colours;
}

// Reports tell groups apart by their stride, and an operation goes by its first member's call.
std::vector<uint64_t> GroupColours(const Trace& trace, std::span<const uint64_t> marks) {
  std::vector<uint64_t> colours;
  colours.reserve(trace.groups.size());
  for (const Group& group : trace.groups) {
    colours.push_back(Mixed(*group.size, *Stride(group), trace.ranks[group.members[0]].program,
                            marks.empty() ? 0 : marks[colours.size()]));
  }
  return colours;
}

Classes RefinedGroups(const Trace& trace, const Folding& folding,
                      const Distinctions& distinctions) {
  std::vector<uint64_t> colours;
  colours.reserve(trace.groups.size());
  for (const int32_t known : folding.groups.of) colours.push_back(Mixed(known));
  for (const RankTrace& rank : trace.ranks) {
    const uint64_t colour = Mixed(folding.ranks.of[rank.rank], 0);
    for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
      colours[rank.groups[slot]] += Mixed(colour + slot);
    }
  }
  if (distinctions.add_neighbours) distinctions.add_neighbours(folding.groups, colours);
  return ClassesOf(colours);
}

Classes RefinedRanks(const Trace& trace, const Folding& folding) {
  std::vector<uint64_t> colours;
  colours.reserve(trace.ranks.size());
  for (const RankTrace& rank : trace.ranks) {
    uint64_t colour = Mixed(folding.ranks.of[rank.rank]);
    for (const GroupId group : rank.groups) colour = Mixed(colour ^ folding.groups.of[group]);
    colours.push_back(colour);
  }
  return ClassesOf(colours);
}

// False if it gives up.
bool Refine(const Trace& trace, const Distinctions& distinctions, Folding& folding) {
  int64_t visits = distinctions.neighbours + trace.world_size;
  for (const RankTrace& rank : trace.ranks) visits += 2 * std::ssize(rank.groups);
  const int64_t most_rounds = std::max(kUsualRounds, kVisitsPerCall * CountCalls(trace) / visits);
  for (int64_t round = 0; round < most_rounds; ++round) {
    if (2 * folding.ranks.count() > trace.world_size) return false;
    const std::pair before(folding.ranks.count(), folding.groups.count());
    folding.groups = RefinedGroups(trace, folding, distinctions);
    folding.ranks = RefinedRanks(trace, folding);
    if (std::pair(folding.ranks.count(), folding.groups.count()) == before) return true;
  }
  return false;
}

// As in a ring of pairs. One group could not stand for both.
bool HasRankInTwoAlikeGroups(const Trace& trace, const Folding& folding) {
  return std::ranges::any_of(folding.ranks.first, [&](int32_t rank) {
    std::set<int32_t> seen;
    return std::ranges::any_of(trace.ranks[rank].groups, [&](GroupId group) {
      return !seen.insert(folding.groups.of[group]).second;
    });
  });
}

// A member that does not list the group may be of any class, so then none stands for another.
std::vector<std::vector<StandIn>> StandInsOf(const Trace& trace, const Folding& folding) {
  std::vector<int64_t> users(folding.groups.count());  // Of all groups of the class.
  for (const auto [rank, ranks] : RankClasses(&folding, trace.ranks.size())) {
    for (const GroupId group : trace.ranks[rank].groups) users[folding.groups.of[group]] += ranks;
  }
  std::vector<std::vector<StandIn>> by_class(folding.groups.count());
  std::vector<Maybe<int32_t>> place_of_class(folding.ranks.count());
  for (int32_t index = 0; index < folding.groups.count(); ++index) {
    const std::vector<int32_t>& members = trace.groups[folding.groups.first[index]].members;
    const bool all_use_it = users[index] == std::ssize(members) * folding.groups.size[index];
    std::vector<StandIn>& stand_ins = by_class[index];
    for (int32_t position = 0; position < std::ssize(members); ++position) {
      Maybe<int32_t>& place = place_of_class[folding.ranks.of[members[position]]];
      if (place && all_use_it) {
        ++stand_ins[*place].members;
      } else {
        place = static_cast<int32_t>(stand_ins.size());
        stand_ins.push_back({position});
      }
    }
    for (const StandIn& one : stand_ins)
      place_of_class[folding.ranks.of[members[one.position]]] = {};
  }
  return by_class;
}

}  // namespace

Classes ClassesOf(std::span<const uint64_t> colours) {
  // Millions of items tend to have a few colours, which this finds faster than the map.
  constexpr size_t kRecent = 1024;
  std::array<std::pair<uint64_t, Maybe<int32_t>>, kRecent> recent{};
  std::unordered_map<uint64_t, int32_t> class_of_colour;
  Classes classes;
  classes.of.reserve(colours.size());
  for (const uint64_t colour : colours) {
    auto& [recent_colour, found] = recent[colour % kRecent];
    if (recent_colour != colour || !found) {
      const auto [entry, is_new] = class_of_colour.try_emplace(colour, classes.count());
      if (is_new) {
        classes.first.push_back(static_cast<int32_t>(classes.of.size()));
        classes.size.push_back(0);
      }
      recent_colour = colour;
      found = entry->second;
    }
    classes.of.push_back(*found);
    ++classes.size[*found];
  }
  return classes;
}

bool FindClasses(const Trace& trace, const Distinctions& distinctions, Folding& folding) {
  if (trace.world_size < kFewestRanks || std::ssize(trace.ranks) < trace.world_size ||
      LacksMembersOrPeers(trace)) {
    return false;
  }
  folding.ranks = ClassesOf(RankColours(trace, distinctions.of_rank));
  folding.groups = ClassesOf(GroupColours(trace, distinctions.of_group));
  if (!Refine(trace, distinctions, folding) || HasRankInTwoAlikeGroups(trace, folding)) {
    return false;
  }
  folding.stand_ins = StandInsOf(trace, folding);
  return true;
}

std::shared_ptr<const Folding> FoldingOf(const Trace& trace, const Distinctions& distinctions) {
  auto folding = std::make_shared<Folding>();
  return FindClasses(trace, distinctions, *folding) ? folding : nullptr;
}

}  // namespace commreplay
