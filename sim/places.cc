#include "sim/places.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "sim/parameters.h"
#include "sim/slow_ranks.h"
#include "trace/match/fold.h"

namespace commreplay {
namespace {

std::string WiringOf(const System& system) {
  return fmt::format("{} {} {} {} {} {}", FingerprintOf(system), system.node.gpus,
                     system.node.gpus_used, system.network.nics_per_node,
                     system.network.fitted_nics_per_node, system.network.oversubscription);
}

std::vector<uint64_t> RankMarks(const Folding& proved, const SlowRanks& slow_ranks,
                                const std::vector<bool>& apart) {
  std::vector<uint64_t> marks(proved.ranks.of.begin(), proved.ranks.of.end());
  for (const auto& [rank, factor] : slow_ranks) {
    marks[rank] = Mixed(marks[rank], std::bit_cast<uint64_t>(factor));
  }
  for (size_t rank = 0; rank < apart.size(); ++rank) {
    if (apart[rank]) marks[rank] = Mixed(marks[rank], rank, 0);
  }
  return marks;
}

void PlaceFirstGroups(const GroupLinks& links, PlacedFolding& folding) {
  for (int32_t index = 0; index < folding.groups.count(); ++index) {
    const PlacedGroup& group =
        folding.first_groups.emplace_back(links.Place(folding.groups.first[index]));
    const auto fold = [&](const Footprint& footprint) {
      folding.folded_footprints[&footprint] =
          FoldLinks(footprint, folding.groups.size[index], folding.links);
    };
    if (links.HasRing(folding.groups.first[index])) fold(group.placement->footprint);
    if (group.even_all_to_all) fold(group.even_all_to_all->footprint);
  }
}

std::shared_ptr<const Folding> FindPlaces(const Schedule& schedule, const System& system,
                                          std::vector<uint64_t> rank_marks) {
  GroupLinks links(schedule, system);
  const Distinctions distinctions{
      .of_rank = std::move(rank_marks),
      .of_group = links.Colours(),
      .add_neighbours = [&](const Classes& groups,
                            std::span<uint64_t> colours) { links.AddSharers(groups, colours); },
      .neighbours = 2 * links.uses()};
  auto folding = std::make_shared<PlacedFolding>();
  if (!FindClasses(schedule.trace, distinctions, *folding)) return nullptr;
  folding->wiring = WiringOf(system);
  folding->links = links.LinkClasses();
  PlaceFirstGroups(links, *folding);
  return folding;
}

}  // namespace

Schedule FoldForSystem(Schedule schedule, const System& system, const SlowRanks& slow_ranks,
                       const std::vector<bool>& apart) {
  if (schedule.folding() == nullptr) return schedule;
  CheckSlowRanks(slow_ranks, schedule.trace.world_size);
  std::shared_ptr<const Folding> folding =
      FindPlaces(schedule, system, RankMarks(*schedule.folding(), slow_ranks, apart));
  return Refolded(std::move(schedule), std::move(folding));
}

const PlacedFolding* FoldingFor(const Schedule& schedule, const System& system,
                                const SlowRanks& slow_ranks) {
  const auto* folding = dynamic_cast<const PlacedFolding*>(schedule.folding());
  if (folding == nullptr || folding->wiring != WiringOf(system)) return nullptr;
  std::map<std::pair<int32_t, double>, int32_t> slow;  // By class and factor.
  for (const auto& [rank, factor] : slow_ranks) ++slow[{folding->ranks.of[rank], factor}];
  const bool slows_whole_classes = std::ranges::all_of(slow, [&](const auto& entry) {
    return entry.second == folding->ranks.size[entry.first.first];
  });
  return slows_whole_classes ? folding : nullptr;
}

// All links of a class get equal shares, so counting the loads on all of them gives those on one.
Footprint FoldLinks(const Footprint& footprint, int32_t operations, const Classes& links) {
  std::map<std::tuple<int32_t, LinkKind, double>, int64_t> counts;  // By class, kind and weight.
  for (const LinkLoad& load : footprint.loads) {
    ++counts[{links.of[load.link], load.kind, load.weight}];
  }
  Footprint folded{.busiest = footprint.busiest};
  folded.loads.reserve(counts.size());
  for (const auto& [key, count] : counts) {
    const auto [link, kind, weight] = key;
    folded.loads.push_back({.link = link,
                            .kind = kind,
                            .copies = static_cast<int32_t>(count * operations / links.size[link]),
                            .weight = weight});
  }
  return folded;
}

}  // namespace commreplay
