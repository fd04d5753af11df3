#pragma once

#include <functional>
#include <vector>

#include "tune/search/heat.h"

namespace commreplay::tune {

// Whether two entrants, by their index, cannot both be had.
using AreRivals = std::function<bool(size_t, size_t)>;

// Plays rounds and drops losers until one candidate is clearly worth confirming, or none is. Gives
// a trial for each entrant after the reference, of which at most one is ahead.
//
// It looks at many candidates many times, so its intervals are a guide and no proof.
std::vector<Trial> Race(Track& track, Heat& heat, const AreRivals& are_rivals);

}  // namespace commreplay::tune
