#pragma once

#include <cstdint>
#include <vector>

#include "trace/fill/schedule.h"
#include "trace/launch.h"

namespace commreplay {

using LaunchesByRank = std::vector<std::vector<Launch>>;

// Merges the launches in each batch of `calls_per_batch` calls, and notes what stood in the way.
//
// NCCL picks algorithms for a launch as a whole, so all members must coalesce the same collectives.
// A merged launch therefore keeps to one communicator, holds either collectives or sends and
// receives, and ends wherever another member's does.
//
// NCCL also plays a launch's messages in rounds, the second to or from a peer after all the first.
// So they are merged only if every launch can then meet its peers' before it starts.
void CoalesceBatches(const Schedule& schedule, int32_t calls_per_batch, LaunchesByRank& launches,
                     Notes& notes);

}  // namespace commreplay
