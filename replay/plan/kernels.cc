#include "replay/plan/kernels.h"

#include <algorithm>
#include <functional>

namespace commreplay {
namespace {

// Kernels that were queued together still follow each other by a few microseconds.
constexpr int64_t kShortestPauseNs = 5'000;

}  // namespace

KernelPacing KernelPacingOf(WorkGraph graph) {
  KernelPacing kernels;
  std::vector<Launch> nodes;
  for (Activity& activity : graph.activities) {
    const bool is_kernel = IsKernel(activity);
    if (!is_kernel && activity.kind != WorkKind::kCall) continue;
    const auto node = static_cast<int32_t>(nodes.size());
    nodes.push_back({.first_call = node, .end_call = node + 1});
    kernels.kernel_ns.push_back(is_kernel ? activity.duration_ns : 0);
    if (!is_kernel) kernels.node_of_call.push_back(node);
    activity.kind = WorkKind::kCall;
  }
  kernels.pacing = PacingOf(graph, nodes);
  return kernels;
}

KernelWalk::KernelWalk(const KernelPacing& kernels, int64_t start_ns)
    : kernels_(kernels), walk_(kernels.pacing, start_ns, ready_) {
  ready_.reserve(kernels.kernel_ns.size());
  ahead_.reserve(kernels.kernel_ns.size());
  RunReadyKernels();
}

void KernelWalk::EndCall(int32_t call, int64_t end_ns) {
  walk_.End(kernels_.node_of_call[call], end_ns, ready_);
  RunReadyKernels();
}

void KernelWalk::RunReadyKernels() {
  while (!ready_.empty()) {
    const int32_t node = ready_.back();
    ready_.pop_back();
    if (kernels_.kernel_ns[node] == 0) continue;
    const int64_t start_ns = *walk_.ReadyNs(node);
    const int64_t end_ns = start_ns + kernels_.kernel_ns[node];
    ahead_.emplace_back(start_ns, end_ns);
    std::ranges::push_heap(ahead_, std::greater());
    walk_.End(node, end_ns, ready_);
  }
}

int64_t KernelWalk::BusyUntilNs(int64_t time_ns) {
  while (!ahead_.empty() &&
         ahead_.front().first <= std::max(time_ns, busy_until_ns_ + kShortestPauseNs)) {
    busy_until_ns_ = std::max(busy_until_ns_, ahead_.front().second);
    std::ranges::pop_heap(ahead_, std::greater());
    ahead_.pop_back();
  }
  return std::max(time_ns, busy_until_ns_);
}

}  // namespace commreplay
