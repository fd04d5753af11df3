#pragma once

#include <cstdint>
#include <vector>

#include "replay/plan/plan.h"
#include "trace/fill/schedule.h"

namespace commreplay {

// The communicators that a replay makes.
struct Communicators {
  int32_t rounds = 0;
  std::vector<int32_t> of_operation;             // A Membership::id.
  std::vector<std::vector<Membership>> of_rank;  // In order of round.
};

// One for each group in use. NCCL runs a communicator's calls one after the other, so the sends
// and receives marked in `wants_pair` get one for their two ranks, as they do in PyTorch.
Communicators AssignCommunicators(const Schedule& schedule, const std::vector<bool>& wants_pair);

}  // namespace commreplay
