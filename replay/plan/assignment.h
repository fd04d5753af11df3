#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "replay/options.h"
#include "replay/plan/plan.h"

namespace commreplay {

// What the members of an operation must agree on; see Transfer.
struct OperationPlan {
  OperationId operation = 0;
  int32_t communicator = 0;  // Into RankAssignment::communicators.
  Arithmetic arithmetic;
  Buffers buffers = Buffers::kUnknown;
  bool exclusive : 1 = false;
  bool aligned : 1 = false;
  bool pooled : 1 = false;
};

// A call without a size; see Schedule::KeptNs.
struct UnsizedCall {
  int32_t call = 0;
  int64_t kept_ns = 0;
};

// What a rank cannot tell from its own calls, and so hears from rank 0.
struct RankAssignment {
  int32_t rounds = 0;  // These five are as in RankPlan.
  bool communicators_overlap = false;
  bool has_pools = false;
  std::vector<Membership> communicators;
  std::vector<int32_t> window_ends;

  std::vector<OperationPlan> operations;  // One for each of the rank's calls.
  std::vector<UnsizedCall> unsized_calls;
  // With --coalesce, the rank's launches, which end wherever another member's do.
  std::vector<Launch> merged_launches;
  std::optional<PacedWork> work;  // If paced.

  static void Fields(auto& self, const auto& visit) {
    visit(self.rounds, self.communicators_overlap, self.has_pools, self.communicators,
          self.window_ends, self.operations, self.unsized_calls, self.merged_launches, self.work);
  }
};

// The plan of a rank that makes these calls, which are as PrepareToRun leaves them. A standstill
// that is as good as endless is an Error.
RankPlan MakePlan(const Program& program, const RankAssignment& assignment,
                  const ReplayOptions& options);

}  // namespace commreplay
