#include "trace/compute/scale.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "trace/base/limits.h"
#include "trace/compute/breakdown.h"

namespace commreplay {
namespace {

int64_t Scaled(int64_t time_ns, double factor) {
  return std::llround(
      std::clamp<double>(static_cast<double>(time_ns) * factor, -kMaxDurationNs, kMaxDurationNs));
}

}  // namespace

bool IsTimedWork(const WorkGraph& graph, const Activity& activity) {
  if (IsCommunication(activity.kind) || activity.duration_ns == 0) return false;
  return activity.kind != WorkKind::kHost || HasTimeline(graph.source);
}

void ScaleWork(WorkScale scale, WorkGraph& graph) {
  std::vector<double> factors;
  factors.reserve(graph.activities.size());
  for (const Activity& activity : graph.activities) {
    factors.push_back(IsCommunication(activity.kind)     ? 1
                      : activity.kind == WorkKind::kHost ? scale.host
                                                         : scale.compute);
  }
  ScaleActivities(factors, graph);
}

void ScaleActivities(std::span<const double> factors, WorkGraph& graph) {
  for (size_t id = 0; id < factors.size(); ++id) {
    graph.activities[id].duration_ns = Scaled(graph.activities[id].duration_ns, factors[id]);
  }
  for (auto& [on, lag_ns] : graph.dependencies) {
    if (on != kStartOfWork && lag_ns < 0) lag_ns = Scaled(lag_ns, factors[on]);
  }
}

}  // namespace commreplay
