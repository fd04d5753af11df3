#include "replay/nccl/overlap.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

constexpr const char* kOrderVariable = "NCCL_LAUNCH_ORDER_IMPLICIT";

std::string CudaName(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version / 10 % 100);
}

// Before these versions NCCL has no launch order, or keeps it by running one kernel at a time.
std::string ObstacleToOverlap(int nccl_version, Maybe<int32_t> built_with, int driver_version,
                              bool in_graph) {
  constexpr int kCudaWithLaunchEvents = 12030;
  const int least_nccl = in_graph ? 22700 : 22600;
  const int least_driver = in_graph ? 12090 : kCudaWithLaunchEvents;
  if (nccl_version < least_nccl) {
    return fmt::format("NCCL {}, not {}", NcclVersionName(least_nccl),
                       NcclVersionName(nccl_version));
  }
  if (driver_version < least_driver) {
    return fmt::format("a driver for {}, not {}", CudaName(least_driver), CudaName(driver_version));
  }
  if (built_with && *built_with < kCudaWithLaunchEvents) {
    return fmt::format("an NCCL that was built with {}, not {}", CudaName(kCudaWithLaunchEvents),
                       CudaName(*built_with));
  }
  return "";
}

// NCCL drops an empty collective, and only copies for a group of one.
bool HasKernel(const RankPlan& plan, const Transfer& transfer) {
  return IsPointToPoint(transfer.op) || (plan.communicators[transfer.communicator].size > 1 &&
                                         transfer.in_bytes + transfer.out_bytes > 0);
}

}  // namespace

OverlapChoice ArrangeOverlap(const RankPlan& plan, const Nccl& nccl, int driver_version,
                             bool in_graph) {
  if (!plan.communicators_overlap) return {};
  const char* chosen = std::getenv(kOrderVariable);
  if (chosen != nullptr && std::string_view(chosen) == "0") return {};
  const Maybe<int32_t> built_with = CudaVersionOfNcclBuild(nccl.library.Path());
  std::string obstacle = ObstacleToOverlap(nccl.version, built_with, driver_version, in_graph);
  if (!obstacle.empty()) return {Overlap::kNone, std::move(obstacle)};
  setenv(kOrderVariable, "1", /*replace=*/1);
  return {.overlap = Overlap::kInLaunchOrder, .is_unsure = !built_with};
}

void NoteLostOverlap(Job& job, const OverlapChoice& choice, Notes& notes) {
  const std::string obstacle = job.FirstOf(choice.obstacle);
  notes.Add(NoteId::kStreamsSerialised,
            fmt::format("Streams that overlap in the trace ran one after the other, since to "
                        "overlap communicators safely takes {}. Upgrade, or set {}=0 to "
                        "overlap them as most jobs do, at the risk of a deadlock.",
                        obstacle, kOrderVariable),
            obstacle.empty() ? 0 : 1);
  notes.Add(NoteId::kNcclBuildUnknown,
            fmt::format("This NCCL does not say which CUDA it was built with. If that was before "
                        "12.3, it ran overlapping calls one at a time; {}=0 avoids that.",
                        kOrderVariable),
            job.Min(choice.is_unsure ? 0 : 1) == 0 ? 1 : 0);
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
