#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "replay/backend.h"
#include "replay/job.h"
#include "replay/nccl/api.h"

namespace commreplay {

// Kernels of two communicators deadlock if GPUs start them in different orders. This is what keeps
// a rank's in one.
enum class Overlap : uint8_t {
  kFree,           // Nothing: they never meet, or the user has turned NCCL's order off.
  kInLaunchOrder,  // NCCL starts each kernel after the one launched before it has started.
  kNone,           // All go on one stream, since this NCCL or driver would not overlap them.
};

struct OverlapChoice {
  Overlap overlap = Overlap::kFree;
  std::string obstacle;    // For kNone: what is too old.
  bool is_unsure = false;  // NCCL's file does not say which CUDA it was built with.
};

// Turns NCCL's order on where it is needed, so it must come before the first communicator. The
// driver's version counts as 1000 * major + 10 * minor.
OverlapChoice ArrangeOverlap(const RankPlan& plan, const Nccl& nccl, int driver_version,
                             bool in_graph);

// Called on all ranks.
void NoteLostOverlap(Job& job, const OverlapChoice& choice, Notes& notes);

// An event sees a call reach the head of its stream, but NCCL may hold it there: until the call
// before it on its communicator has ended, and for the launch order. That is other calls' time, so
// this moves each start past it.
void LeaveOutQueueing(const RankPlan& plan, Overlap overlap, std::span<CallSpan> calls);

}  // namespace commreplay
