#pragma once

#include <cstdint>

#include "replay/plan/plan.h"

namespace commreplay {

// Fills in the plan's streams, launches and waits. The graph's edges between streams, and each wait
// of the rank, become dependencies that a device can honour without the host. Waits that others
// imply are left out.
void SetLaunches(const LaunchGraph& graph, RankPlan& plan);

// Leaves only those launches timed that can be the first or the last of a batch or of the pass.
void TimeOnlyBatches(int32_t calls_per_batch, RankPlan& plan);

}  // namespace commreplay
