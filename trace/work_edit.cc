#include "trace/work_edit.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace commreplay {
namespace {

class Reorderer {
 public:
  explicit Reorderer(const WorkGraph& graph)
      : old_(graph), new_(WithoutActivities(graph)), new_ids_(graph.activities.size()) {}

  WorkGraph Reorder(std::span<const int32_t> order) && {
    const std::vector<ActivityId> calls = CallActivities(old_);
    for (const int32_t call : order) {
      AddUpToNextCall();
      for (const ActivityId id : MissingAncestorsOf(calls[call])) {
        if (old_.activities[id].kind == WorkKind::kCall) {
          overtaken_[id] = NewDependenciesOf(id);
        } else {
          Add(id);
        }
      }
      Add(calls[call]);
    }
    AddUpToNextCall();
    for (const auto& [after, bytes] : old_.gradients) {
      new_.gradients.push_back({*new_ids_[after], bytes});
    }
    return std::move(new_);
  }

 private:
  void Add(ActivityId id) {
    new_ids_[id] = AddActivity(new_, old_.activities[id], NewDependenciesOf(id));
  }

  void AddUpToNextCall() {
    for (; next_ < std::ssize(old_.activities); ++next_) {
      if (new_ids_[next_]) continue;
      if (old_.activities[next_].kind == WorkKind::kCall) return;
      Add(next_);
    }
  }

  [[nodiscard]] std::set<ActivityId> MissingAncestorsOf(ActivityId id) const {
    std::set<ActivityId> missing;
    for (std::vector<ActivityId> open = {id}; !open.empty();) {
      const std::span<const Dependency> dependencies = DependenciesOf(old_, open.back());
      open.pop_back();
      for (const auto& [on, lag_ns] : dependencies) {
        if (on == kStartOfWork || new_ids_[on] || overtaken_.contains(on)) continue;
        if (missing.insert(on).second) open.push_back(on);
      }
    }
    return missing;
  }

  [[nodiscard]] std::vector<Dependency> NewDependenciesOf(ActivityId id) const {
    std::vector<Dependency> after;
    for (const auto& [on, lag_ns] : DependenciesOf(old_, id)) {
      if (on == kStartOfWork || new_ids_[on]) {
        after.push_back({on == kStartOfWork ? on : *new_ids_[on], lag_ns});
        continue;
      }
      for (const Dependency& inherited : overtaken_.at(on)) {
        if (std::ranges::find(after, inherited) == after.end()) after.push_back(inherited);
      }
    }
    return after;
  }

  const WorkGraph& old_;
  WorkGraph new_;
  std::vector<Maybe<ActivityId>> new_ids_;
  std::map<ActivityId, std::vector<Dependency>> overtaken_;  // Calls, and what they wait for.
  ActivityId next_ = 0;                                      // All before it have been added.
};

}  // namespace

void LeaveCallsOut(std::span<const int32_t> kept, WorkGraph& graph) {
  int32_t call = 0;
  for (Activity& activity : graph.activities) {
    if (activity.kind != WorkKind::kCall || std::ranges::binary_search(kept, call++)) continue;
    activity.kind = WorkKind::kFixedCommunication;
    if (!HasTimeline(graph.source)) activity.duration_ns = 0;
  }
}

WorkGraph WithCallsInOrder(const WorkGraph& graph, std::span<const int32_t> order) {
  return Reorderer(graph).Reorder(order);
}

WorkGraph WithoutActivities(const WorkGraph& graph) {
  return {.source = graph.source,
          .gpu_model = graph.gpu_model,
          .lanes = graph.lanes,
          .labels = graph.labels};
}

}  // namespace commreplay
