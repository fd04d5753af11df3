#pragma once

#include <string>
#include <vector>

#include "sim/system.h"

namespace commreplay {

// A built-in system before the fit: its wiring, and round figures for its rates.
struct StartingSystem {
  System system;  // Its `base` names an earlier one, except for the first.
  // The fabric's parameters are fitted apart for it, since its one site is unlike the others.
  bool has_own_fabric = false;
};

// The first is "common".
std::vector<StartingSystem> StartingSystems();

}  // namespace commreplay
