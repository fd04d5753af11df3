#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "sim/engine.h"
#include "sim/group_links.h"

// Ranks that run the same program take the same time only if they sit in the same place in the
// network. So for a simulation the proof's classes are split further: two groups stay together if
// they load their links alike, and the same classes share those links with them.
namespace commreplay {

struct PlacedFolding : Folding {
  std::string wiring;  // Of the system for which it holds.
  Classes links;
  std::vector<PlacedGroup> first_groups;  // By class.
  // FoldLinks of the footprints in those.
  std::unordered_map<const Footprint*, Footprint> folded_footprints;
};

// Folds a schedule from PrepareFolded for one system, or unfolds it if too little is alike there.
// Each of the ranks `apart`, and each slow rank with its factor, is told from the others.
Schedule FoldForSystem(Schedule schedule, const System& system, const SlowRanks& slow_ranks,
                       const std::vector<bool>& apart = {});

// The schedule's folding if it holds for this simulation, or else null.
const PlacedFolding* FoldingFor(const Schedule& schedule, const System& system,
                                const SlowRanks& slow_ranks);

// What so many alike operations, of which one has `footprint`, put on one link of each class.
Footprint FoldLinks(const Footprint& footprint, int32_t operations, const Classes& links);

}  // namespace commreplay
