#pragma once

#include "sim/cost.h"

namespace commreplay {

// For a choice that CanRun, with its channels. The request may be the sum of so many fused `calls`.
Cost PriceCollective(const System& system, const Placement& group,
                     const NcclCommunicator& communicator, const CollectiveRequest& request,
                     Choice choice, int32_t calls);

}  // namespace commreplay
