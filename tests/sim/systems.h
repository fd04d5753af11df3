#pragma once

#include "sim/calibration/measurement.h"
#include "sim/system.h"

namespace commreplay {

// The fixture of format version 2: round figures for nodes of eight H100s, which no refit changes.
System RoundSystem();

// Nodes of eight GPUs whose only costs are 10 us a launch, links of 100 GB/s and NICs of 10 GB/s,
// so that times can be worked out on paper. All collectives use a ring with the Simple protocol.
System PlainSystem();

// A better network can move NCCL's switches of protocol, and with them its bumps. Here it cannot.
System WithOneChoice(const System& system);

// Of one operation that has the machine to itself.
Cost CostOf(const System& system, const Shape& shape, int64_t bytes);

}  // namespace commreplay
