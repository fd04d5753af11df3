#include "replay/nccl/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace commreplay {
namespace {

constexpr const char* kOrderVariable = "NCCL_LAUNCH_ORDER_IMPLICIT";

// Before these, NCCL has no launch order, or keeps it by running one kernel at a time.
bool OrdersOverlappingKernels(int nccl_version, int driver_version, bool in_graph) {
  return in_graph ? nccl_version >= 22700 && driver_version >= 12090
                  : nccl_version >= 22600 && driver_version >= 12030;
}

// NCCL drops an empty collective, and only copies for a group of one.
bool HasKernel(const RankPlan& plan, const Transfer& transfer) {
  return IsPointToPoint(transfer.op) || (plan.communicators[transfer.communicator].size > 1 &&
                                         transfer.in_bytes + transfer.out_bytes > 0);
}

}  // namespace

Overlap ArrangeOverlap(const RankPlan& plan, int nccl_version, int driver_version, bool in_graph) {
  if (!plan.communicators_overlap) return Overlap::kFree;
  const char* chosen = std::getenv(kOrderVariable);
  if (chosen != nullptr && std::string_view(chosen) == "0") return Overlap::kFree;
  if (!OrdersOverlappingKernels(nccl_version, driver_version, in_graph)) return Overlap::kNone;
  setenv(kOrderVariable, "1", /*replace=*/1);
  return Overlap::kInLaunchOrder;
}

void LeaveOutQueueing(const RankPlan& plan, Overlap overlap, std::span<CallSpan> calls) {
  std::vector<int64_t> free_ns(plan.communicators.size());
  int64_t latest_start_ns = 0;
  for (const PlannedLaunch& launch : plan.launches) {
    CallSpan interval = calls[launch.first_call];
    Maybe<int64_t> allowed_ns;
    for (const Transfer& transfer : TransfersOf(plan, launch)) {
      if (!HasKernel(plan, transfer)) continue;
      allowed_ns = std::max(allowed_ns.value_or(latest_start_ns), free_ns[transfer.communicator]);
    }
    if (!allowed_ns) continue;
    if (interval.start_ns) {
      const int64_t start_ns = std::max(*interval.start_ns, *allowed_ns);
      interval.start_ns = std::min(start_ns, interval.end_ns.value_or(start_ns));
      if (overlap == Overlap::kInLaunchOrder) latest_start_ns = *interval.start_ns;
    }
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      calls[call] = interval;
      const Transfer& transfer = plan.transfers[call];
      if (interval.end_ns && HasKernel(plan, transfer)) {
        free_ns[transfer.communicator] = *interval.end_ns;
      }
    }
  }
}

}  // namespace commreplay
