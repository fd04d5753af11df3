#include "trace/transform/stretches.h"

#include <algorithm>
#include <set>
#include <utility>

#include "trace/base/hasher.h"
#include "trace/compute/play.h"
#include "trace/compute/scale.h"
#include "trace/transform/dependents.h"

namespace commreplay {
namespace {

void FindStretches(StageMember& member) {
  const WorkGraph& graph = *member.graph;
  const std::vector<int32_t> next_calls = NextCalls(graph);
  std::set<int32_t> steps;
  for (const Activity& activity : graph.activities) {
    if (activity.step) steps.insert(*activity.step);
  }
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    const Activity& activity = graph.activities[id];
    // Outside whole steps, the ranks' recordings cover different work.
    if (!IsTimedWork(graph, activity) || (!activity.step && !steps.empty())) continue;
    Stretch& stretch = member.stretches[{activity.kind, activity.step.value_or(0), next_calls[id]}];
    stretch.total_ns += static_cast<double>(activity.duration_ns);
    stretch.by_label_ns[graph.labels[activity.label]] += static_cast<double>(activity.duration_ns);
    stretch.activities.push_back(id);
  }
  int64_t end_ns = 0;
  for (const ActivityTime& time : PlayWork(graph, 0)) end_ns = std::max(end_ns, time.end_ns);
  member.step_ns =
      static_cast<double>(end_ns) / static_cast<double>(std::max<size_t>(1, steps.size()));
}

// The lower median, so that of two ranks, or two nodes, the faster is typical.
void FindTypical(std::span<StageMember> stage) {
  std::map<StretchKey, std::vector<Stretch*>> alike;
  for (StageMember& member : stage) {
    for (auto& [key, stretch] : member.stretches) alike[key].push_back(&stretch);
  }
  for (auto& [key, stretches] : alike) {
    if (stretches.size() < 2) continue;
    std::ranges::stable_sort(stretches, {}, &Stretch::total_ns);
    const size_t middle = (stretches.size() - 2) / 2;
    for (size_t place = 0; place < stretches.size(); ++place) {
      stretches[place]->typical = stretches[place <= middle ? middle + 1 : middle];
    }
  }
}

// Peers differ within a stage, and so do the sizes of an uneven all_to_all.
uint64_t StageOf(const Program& program) {
  Hasher hasher;
  for (const Call& call : program.calls) {
    hasher.Add(call.op, call.dtype, call.op == Op::kAllToAll ? 0 : Bytes(call).value_or(0));
  }
  return hasher.value();
}

}  // namespace

std::vector<std::vector<StageMember>> StagesOf(Trace& trace) {
  std::vector<StageMember> members(trace.work.size());
  for (const RankTrace& rank : trace.ranks) members[*rank.work].ranks.push_back(rank.rank);
  std::map<uint64_t, size_t> indexes;
  std::vector<std::vector<StageMember>> stages;
  for (StageMember& member : members) {
    if (member.ranks.empty()) continue;
    const RankTrace& first = trace.ranks[*IndexOfRank(trace, member.ranks.front())];
    member.graph = &trace.work[*first.work];
    const auto [entry, is_new] =
        indexes.try_emplace(StageOf(trace.programs[first.program]), stages.size());
    if (is_new) stages.emplace_back();
    stages[entry->second].push_back(std::move(member));
  }
  return stages;
}

void CompareStretches(std::span<StageMember> stage) {
  for (StageMember& member : stage) FindStretches(member);
  FindTypical(stage);
}

}  // namespace commreplay
