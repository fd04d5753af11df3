#pragma once

#include <optional>

#include "sim/system.h"
#include "sim/topology.h"

// The same traffic on another network, without placing it again. What these return has only the
// busiest links, which is all that a price needs.
namespace commreplay {

Placement OutlineOf(const Placement& group);

// With the calibrated network, in each way in which its own is narrower. Nothing if it is in none.
std::optional<System> Widened(const System& system);

// From `own` to `wide`, which is Widened(own).
Placement MovedTo(const System& wide, const System& own, const Placement& group);
Exchange MovedTo(const System& wide, const System& own, const Exchange& exchange);

}  // namespace commreplay
