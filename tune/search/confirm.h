#pragma once

#include <vector>

#include "tune/search/heat.h"

// Tests that are planned before their runs are made, so that no choice among many biases them. Each
// looks at its runs after 7, 10, 15, 22, ... rounds, and divides `tail` among those looks: that is
// the chance that a true gain lies below any of its intervals, and likewise above.
namespace commreplay::tune {

// Gives a trial of `winner` against each of `others`. It stops at the first that it does not beat.
// One of `others` that fails gets a trial of its own, behind those.
std::vector<Trial> Confirm(Track& track, const Settings& winner,
                           const std::vector<Settings>& others, double tail);

// Gives a trial of each against the baseline. Here kNoGain means that it is no slower either. With
// `leaves_half`, half of the budget stays for later heats.
std::vector<Trial> JudgeLibraries(Track& track, const std::vector<Settings>& libraries, double tail,
                                  bool leaves_half);

}  // namespace commreplay::tune
