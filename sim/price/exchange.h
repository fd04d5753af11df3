#pragma once

#include "sim/cost.h"

namespace commreplay {

// The exchange's sizes are multiplied by `scale`.
Cost PriceExchange(const System& system, const NcclCommunicator& communicator,
                   const Exchange& exchange, double scale);

}  // namespace commreplay
