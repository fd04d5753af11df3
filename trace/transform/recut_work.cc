#include "trace/transform/recut_work.h"

#include <functional>
#include <queue>
#include <utility>

#include "trace/transform/dependents.h"

namespace commreplay {
namespace {

WorkGraph WithoutActivities(const WorkGraph& graph) {
  return {.source = graph.source,
          .gpu_model = graph.gpu_model,
          .lanes = graph.lanes,
          .labels = graph.labels};
}

// Copies activities from one graph to another, in any order that keeps to their dependencies.
class Copier {
 public:
  explicit Copier(const WorkGraph& from)
      : from_(from), to_(WithoutActivities(from)), new_ids_(from.activities.size()) {}

  [[nodiscard]] Dependency Renumbered(Dependency dependency) const {
    if (dependency.on != kStartOfWork) dependency.on = new_ids_[dependency.on];
    return dependency;
  }

  // `activity` stands for the old one from now on, and also waits for `more`.
  ActivityId Copy(ActivityId id, const Activity& activity, std::vector<Dependency> more = {}) {
    for (const Dependency& old : DependenciesOf(from_, id)) more.push_back(Renumbered(old));
    return new_ids_[id] = Add(activity, more);
  }

  ActivityId Add(const Activity& activity, std::span<const Dependency> after) {
    return AddActivity(to_, activity, after);
  }

  WorkGraph Finish() && {
    for (const auto& [after, bytes] : from_.gradients) {
      to_.gradients.push_back({new_ids_[after], bytes});
    }
    return std::move(to_);
  }

 private:
  const WorkGraph& from_;
  WorkGraph to_;
  std::vector<ActivityId> new_ids_;
};

// An old call that is not issued any more leaves an empty activity, the moment at which it was.
struct Draft {
  WorkGraph graph;
  std::vector<std::pair<ActivityId, int32_t>> moments;  // Each with the call's heir.
};

Draft DraftOf(const WorkGraph& graph, std::span<const NewCall> calls,
              std::span<const int32_t> heirs) {
  std::vector<int64_t> unseen_waits_ns(calls.size());
  std::vector<std::vector<Dependency>> inherited(calls.size());
  Copier copier(graph);
  Draft draft;
  int32_t old_call = 0;
  int32_t next = 0;
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    const Activity& old = graph.activities[id];
    if (old.kind != WorkKind::kCall) {
      copier.Copy(id, old);
      continue;
    }
    const int32_t heir = heirs[old_call];
    unseen_waits_ns[heir] += old.unseen_wait_ns;
    for (; next < std::ssize(calls) && calls[next].place == old_call; ++next) {
      Activity call = old;
      call.duration_ns = calls[next].recorded_ns;
      call.unseen_wait_ns = unseen_waits_ns[next];
      if (const std::optional<Dependency>& ready = calls[next].ready) {
        inherited[next].push_back(copier.Renumbered(*ready));
        copier.Add(call, inherited[next]);
      } else {
        copier.Copy(id, call, std::move(inherited[next]));
      }
    }
    if (calls[heir].place != old_call++) {
      const ActivityId moment =
          copier.Copy(id, {.kind = WorkKind::kCompute, .lane = old.lane, .step = old.step});
      inherited[heir].push_back({moment});
      draft.moments.emplace_back(moment, heir);
    }
  }
  draft.graph = std::move(copier).Finish();
  return draft;
}

// Work that leads up to the heir cannot wait for it, and so goes on without a wait. Afterwards,
// dependencies may point forwards.
void MoveWaits(Draft& draft) {
  WorkGraph& graph = draft.graph;
  const std::vector<int32_t> next_calls = NextCalls(graph);
  const std::vector<ActivityId> calls = CallActivities(graph);
  std::vector<Maybe<int32_t>> heirs(graph.activities.size());
  for (const auto& [moment, heir] : draft.moments) heirs[moment] = heir;
  int32_t index = 0;
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    for (; index < graph.activities[id].end_dependency; ++index) {
      ActivityId& on = graph.dependencies[index].on;
      if (on != kStartOfWork && heirs[on] && next_calls[id] > *heirs[on]) on = calls[*heirs[on]];
    }
  }
}

// Moves activities back as little as their dependencies need. Calls stay in order.
WorkGraph Sorted(const WorkGraph& graph) {
  std::vector<std::vector<ActivityId>> dependents(graph.activities.size());
  std::vector<int32_t> open_inputs(graph.activities.size());
  std::priority_queue<ActivityId, std::vector<ActivityId>, std::greater<>> ready;
  ActivityId last_call = kStartOfWork;
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    const auto follow = [&](ActivityId before) {
      if (before == kStartOfWork) return;
      dependents[before].push_back(id);
      ++open_inputs[id];
    };
    for (const Dependency& dependency : DependenciesOf(graph, id)) follow(dependency.on);
    if (graph.activities[id].kind == WorkKind::kCall) follow(std::exchange(last_call, id));
    if (open_inputs[id] == 0) ready.push(id);
  }
  Copier copier(graph);
  while (!ready.empty()) {
    const ActivityId id = ready.top();
    ready.pop();
    copier.Copy(id, graph.activities[id]);
    for (const ActivityId dependent : dependents[id]) {
      if (--open_inputs[dependent] == 0) ready.push(dependent);
    }
  }
  return std::move(copier).Finish();
}

}  // namespace

WorkGraph WithNewCalls(const WorkGraph& graph, std::span<const NewCall> calls,
                       std::span<const int32_t> heirs) {
  Draft draft = DraftOf(graph, calls, heirs);
  MoveWaits(draft);
  return Sorted(draft.graph);
}

}  // namespace commreplay
