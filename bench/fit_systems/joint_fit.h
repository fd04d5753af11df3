#pragma once

#include <span>
#include <vector>

#include "bench/fit_systems/sweeps.h"

namespace commreplay {

// Fits all systems at once, in their order. A parameter is its starting value times a factor for
// the system and for each of its bases, as far as its Scope allows one. So a system without
// measurements of some kind is like its relatives that have them.
std::vector<System> FitJointly(std::span<const StartingSystem> starts,
                               std::span<const SweepRow> rows);

}  // namespace commreplay
