#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "trace/compute/pacing.h"

namespace commreplay {

// When each of a rank's compute kernels runs, given when its calls end.
struct KernelPacing {
  Pacing pacing;                   // Its "launches" are the calls and the kernels, each alone.
  std::vector<int64_t> kernel_ns;  // By node, how long it runs; 0 for a call.
  std::vector<int32_t> node_of_call;

  static void Fields(auto& self, const auto& visit) {
    visit(self.pacing, self.kernel_ns, self.node_of_call);
  }
};

inline bool IsKernel(const Activity& activity) {
  return activity.kind == WorkKind::kCompute && activity.duration_ns > 0;
}

KernelPacing KernelPacingOf(WorkGraph graph);

// One pass through a rank's kernels, which must outlive the walk. Only its constructor allocates.
class KernelWalk {
 public:
  KernelWalk(const KernelPacing& kernels, int64_t start_ns);

  void EndCall(int32_t call, int64_t end_ns);

  // Until when kernels run without a pause, as far as is known; `time_ns` itself if none runs then.
  // Times that it has been asked about are forgotten.
  int64_t BusyUntilNs(int64_t time_ns);

 private:
  using Interval = std::pair<int64_t, int64_t>;

  void RunReadyKernels();

  const KernelPacing& kernels_;
  std::vector<int32_t> ready_;
  PacingWalk walk_;
  std::vector<Interval> ahead_;  // A heap, with the first to start on top.
  int64_t busy_until_ns_ = 0;
};

}  // namespace commreplay
