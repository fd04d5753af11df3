#include "trace/transform/dependents.h"

#include <algorithm>

namespace commreplay {
namespace {

int32_t CountCallActivities(const WorkGraph& graph) {
  return static_cast<int32_t>(
      std::ranges::count(graph.activities, WorkKind::kCall, &Activity::kind));
}

bool TouchesData(const Activity& activity) {
  return (activity.kind == WorkKind::kCompute || activity.kind == WorkKind::kCopy) &&
         activity.duration_ns > 0;
}

void PassBack(const WorkGraph& graph, ActivityId id, std::vector<int32_t>& calls) {
  for (const Dependency& dependency : DependenciesOf(graph, id)) {
    if (dependency.on == kStartOfWork) continue;
    calls[dependency.on] = std::min(calls[dependency.on], calls[id]);
  }
}

}  // namespace

std::vector<int32_t> NextCalls(const WorkGraph& graph) {
  int32_t call = CountCallActivities(graph);
  std::vector<int32_t> next(graph.activities.size(), call);
  for (auto id = static_cast<ActivityId>(next.size()) - 1; id >= 0; --id) {
    if (graph.activities[id].kind == WorkKind::kCall) next[id] = --call;
    PassBack(graph, id, next);
  }
  return next;
}

std::vector<Maybe<int32_t>> FirstCallsAwaiting(const WorkGraph& graph) {
  const std::vector<int32_t> next = NextCalls(graph);
  std::vector<Maybe<int32_t>> by_call(CountCallActivities(graph));
  for (ActivityId id = 0; id < std::ssize(next); ++id) {
    const Activity& activity = graph.activities[id];
    if (activity.kind == WorkKind::kCall) continue;
    for (const auto& [on, lag_ns] : DependenciesOf(graph, id)) {
      if (on == kStartOfWork || graph.activities[on].kind != WorkKind::kCall) continue;
      // A call that was merged into a later one leaves an empty activity on its stream.
      if (activity.duration_ns == 0 && activity.lane == graph.activities[on].lane) continue;
      by_call[next[on]] = std::min(next[id], by_call[next[on]].value_or(next[id]));
    }
  }
  return by_call;
}

std::vector<int32_t> FirstCallsNeeding(const WorkGraph& graph) {
  const std::vector<int32_t> next = NextCalls(graph);
  std::vector<int32_t> by_call(CountCallActivities(graph));
  std::vector<int32_t> needing(next.size(), static_cast<int32_t>(by_call.size()));
  for (auto id = static_cast<ActivityId>(next.size()) - 1; id >= 0; --id) {
    const Activity& activity = graph.activities[id];
    if (activity.kind == WorkKind::kCall) {
      by_call[next[id]] = needing[id];
      continue;
    }
    if (TouchesData(activity)) needing[id] = next[id];
    PassBack(graph, id, needing);
  }
  return by_call;
}

}  // namespace commreplay
