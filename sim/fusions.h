#pragma once

#include <vector>

#include "sim/cost.h"
#include "trace/call.h"

namespace commreplay {

// By call, or empty if the program fuses none. NCCL fuses the collectives of one launch that have
// one group, op, type and reduction, from the smallest up to four times its size, and so on.
std::vector<Fusion> FusionsOf(const Program& program);

}  // namespace commreplay
