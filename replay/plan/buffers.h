#pragma once

#include <cstdint>
#include <vector>

#include "replay/options.h"
#include "replay/plan/coalesce.h"
#include "replay/plan/communicators.h"

namespace commreplay {

// How all members of an operation lay out its buffers.
struct BufferChoice {
  Buffers buffers = Buffers::kUnknown;
  bool pooled = false;  // See Transfer.
};

// By operation. `notes` counts those that were in place and will not be.
std::vector<BufferChoice> ChooseBuffers(const Schedule& schedule, const ReplayOptions& options,
                                        Notes& notes);

// Sets each Membership::pool_bytes.
void SizePools(const Schedule& schedule, const LaunchesByRank& launches,
               const std::vector<BufferChoice>& choices, Communicators& communicators);

}  // namespace commreplay
