#include "trace/work.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "trace/base/error.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

bool IsIndexOf(int64_t index, size_t size) {
  return index >= 0 && index < static_cast<int64_t>(size);
}

void ValidateActivity(const WorkGraph& graph, ActivityId id) {
  const Activity& activity = graph.activities[id];
  const int32_t first_dependency = id == 0 ? 0 : graph.activities[id - 1].end_dependency;
  if (!IsIndexOf(activity.lane, graph.lanes.size()) ||
      !IsIndexOf(activity.label, graph.labels.size()) ||
      activity.end_dependency < first_dependency ||
      activity.end_dependency > std::ssize(graph.dependencies)) {
    throw Error("activity {} has a lane, a label or dependencies that do not exist", id);
  }
  if (activity.duration_ns < 0 || activity.duration_ns > kMaxDurationNs) {
    throw Error("activity {} cannot take {} ns", id, activity.duration_ns);
  }
  for (const auto& [on, lag_ns] : DependenciesOf(graph, id)) {
    if (on < kStartOfWork || on >= id) {
      throw Error("activity {} depends on {}, which is not an earlier one", id, on);
    }
    if (lag_ns < -kMaxDurationNs || lag_ns > kMaxDurationNs) {
      throw Error("activity {} cannot lag by {} ns", id, lag_ns);
    }
  }
}

}  // namespace

std::string_view Name(WorkKind kind) {
  constexpr std::array kNames = {"host", "compute", "copy", "call", "fixed_communication"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view Name(WorkSource source) {
  constexpr std::array kNames = {"inferred", "stated", "cpu_profile", "gpu_profile"};
  return kNames.at(static_cast<size_t>(source));
}

ActivityId AddActivity(WorkGraph& graph, Activity activity, std::span<const Dependency> after) {
  graph.dependencies.insert(graph.dependencies.end(), after.begin(), after.end());
  activity.end_dependency = static_cast<int32_t>(graph.dependencies.size());
  graph.activities.push_back(activity);
  return static_cast<ActivityId>(graph.activities.size()) - 1;
}

std::vector<ActivityId> CallActivities(const WorkGraph& graph) {
  std::vector<ActivityId> ids;
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    if (graph.activities[id].kind == WorkKind::kCall) ids.push_back(id);
  }
  return ids;
}

void Validate(const WorkGraph& graph, int64_t calls) {
  if (graph.lanes.empty() || graph.labels.empty() || !graph.labels.front().empty()) {
    throw Error("the work needs a lane, and an empty label as its first");
  }
  // No path is longer than this sum, so no time that is worked out from the graph can overflow.
  constexpr double kMaxTotalNs = 4e18;
  double total_ns = 0;
  int64_t call_activities = 0;
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    ValidateActivity(graph, id);
    call_activities += graph.activities[id].kind == WorkKind::kCall ? 1 : 0;
    int64_t longest_lag_ns = 0;
    for (const Dependency& dependency : DependenciesOf(graph, id)) {
      longest_lag_ns = std::max(longest_lag_ns, std::abs(dependency.lag_ns));
    }
    total_ns += static_cast<double>(graph.activities[id].duration_ns + longest_lag_ns);
  }
  if (total_ns > kMaxTotalNs) throw Error("the work takes over a century");
  if (call_activities != calls) {
    throw Error("the work has a place for {} calls, but the rank makes {}", call_activities, calls);
  }
  for (const Gradient& gradient : graph.gradients) {
    if (!IsIndexOf(gradient.after, graph.activities.size()) || gradient.bytes < 0 ||
        gradient.bytes > kMaxMessageBytes) {
      throw Error("a gradient has an impossible size, or follows no activity");
    }
  }
}

}  // namespace commreplay
