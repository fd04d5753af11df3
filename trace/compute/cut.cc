#include "trace/compute/cut.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "trace/base/limits.h"
#include "trace/compute/play.h"
#include "trace/edit.h"
#include "trace/work_edit.h"

namespace commreplay {
namespace {

using StepFilter = std::function<bool(int32_t)>;

// By activity, the number of the kept stretch that it lies in. Unknown if it is cut.
using Stretches = std::vector<Maybe<int32_t>>;

Stretches FindStretches(const WorkGraph& graph, std::span<const CallFate> fates,
                        const StepFilter& keeps_step) {
  const std::vector<ActivityId> calls = CallActivities(graph);
  std::map<int32_t, std::vector<int32_t>> calls_by_step;
  std::vector<int32_t> stretch_of_call;
  int32_t stretch = 0;
  for (int32_t call = 0; call < std::ssize(calls); ++call) {
    if (const auto step = graph.activities[calls[call]].step) calls_by_step[*step].push_back(call);
    if (call > 0 && fates[call] == CallFate::kCut && fates[call - 1] != CallFate::kCut) ++stretch;
    stretch_of_call.push_back(stretch);
  }
  Stretches stretches;
  int32_t next_call = 0;
  for (const Activity& activity : graph.activities) {
    int32_t owner = std::min(next_call, static_cast<int32_t>(calls.size()) - 1);
    const auto of_step = activity.step ? calls_by_step.find(*activity.step) : calls_by_step.end();
    if (of_step != calls_by_step.end()) {
      const auto next = std::ranges::lower_bound(of_step->second, next_call);
      owner = next == of_step->second.end() ? of_step->second.back() : *next;
    }
    bool stays = owner < 0 || fates[owner] != CallFate::kCut;
    if (keeps_step && of_step == calls_by_step.end() && activity.kind != WorkKind::kCall) {
      // Work outside the whole steps stays between calls that do, and in a step that is not whole.
      const bool is_inside =
          next_call > 0 && owner == next_call && fates[owner - 1] != CallFate::kCut;
      const bool is_in_partial_step = owner < 0 || !graph.activities[calls[owner]].step;
      stays =
          activity.step ? keeps_step(*activity.step) : stays && (is_inside || is_in_partial_step);
    }
    stretches.push_back(!stays ? Maybe<int32_t>() : owner < 0 ? 0 : stretch_of_call[owner]);
    if (activity.kind == WorkKind::kCall) ++next_call;
  }
  return stretches;
}

struct CutWork {
  WorkGraph graph;
  int64_t shift_ns = 0;  // From the old origin to the new.
};

// Work that is cut takes no time: what waited for it waits for what it waited for.
class Cutter {
 public:
  Cutter(const WorkGraph& graph, Stretches stretches)
      : old_(graph),
        stretches_(std::move(stretches)),
        times_(PlayWork(graph, 0)),
        new_(WithoutActivities(graph)),
        stand_ins_(graph.activities.size()) {}

  CutWork Cut() && {
    ActivityId end = 0;
    for (ActivityId id = 0; id < std::ssize(old_.activities); ++id) {
      Survey(id);
      if (stretches_[id]) end = id + 1;
    }
    for (ActivityId id = 0; id < end; ++id) stretches_[id] ? Keep(id) : PassOver(id);
    for (const auto& [after, bytes] : old_.gradients) {
      if (stretches_[after]) new_.gradients.push_back({stand_ins_[after].front(), bytes});
    }
    return {std::move(new_), origin_ns_.value_or(0)};
  }

 private:
  void Survey(ActivityId id) {
    const Activity& activity = old_.activities[id];
    if (!stretches_[id]) {
      if (activity.step) broken_steps_.insert(*activity.step);
      return;
    }
    const auto lower = [start_ns = times_[id].start_ns](Maybe<int64_t>& first_ns) {
      first_ns = std::min(start_ns, first_ns.value_or(start_ns));
    };
    lower(origin_ns_);
    if (activity.kind == WorkKind::kCompute) lower(first_kernel_ns_);
  }

  void PassOver(ActivityId id) {
    constexpr size_t kMaxStandIns = 8;  // More are joined, so that the cut stays linear.
    std::vector<ActivityId>& own = stand_ins_[id];
    for (const auto& [on, lag_ns] : DependenciesOf(old_, id)) {
      if (on != kStartOfWork) own.insert(own.end(), stand_ins_[on].begin(), stand_ins_[on].end());
    }
    std::ranges::sort(own);
    own.erase(std::unique(own.begin(), own.end()), own.end());
    if (own.size() <= kMaxStandIns) return;
    std::vector<Dependency> after;
    after.reserve(own.size());
    for (const ActivityId on : own) after.push_back({on});
    own = {AddActivity(new_, {.lane = old_.activities[id].lane}, after)};
  }

  void Keep(ActivityId id) {
    std::vector<Dependency> after;
    int64_t not_before_ns = 0;
    for (const auto& [on, lag_ns] : DependenciesOf(old_, id)) {
      if (on == kStartOfWork) {
        not_before_ns = std::max(not_before_ns, lag_ns);
      } else if (stand_ins_[on].empty()) {
        not_before_ns = std::max(not_before_ns, std::min(times_[on].end_ns + lag_ns, BeginNs(id)));
      } else {
        const int64_t new_lag_ns = stretches_[on] ? lag_ns : std::max<int64_t>(lag_ns, 0);
        for (const ActivityId stand_in : stand_ins_[on]) after.push_back({stand_in, new_lag_ns});
      }
    }
    if (stretches_[id] == 0 || !latest_) {
      if (not_before_ns > *origin_ns_) {
        after.push_back({kStartOfWork, std::min(not_before_ns - *origin_ns_, kMaxDurationNs)});
      }
    } else if (after.empty()) {
      // Its time since the origin includes what was cut, so it is placed by its neighbour.
      const int64_t gap_ns = stretches_[*latest_] == stretches_[id]
                                 ? times_[id].start_ns - times_[*latest_].end_ns
                                 : 0;
      after.push_back(
          {stand_ins_[*latest_].front(), std::clamp(gap_ns, -kMaxDurationNs, kMaxDurationNs)});
    }
    Activity activity = old_.activities[id];
    if (activity.step && broken_steps_.contains(*activity.step)) activity.step = {};
    stand_ins_[id] = {AddActivity(new_, activity, after)};
    latest_ = id;
  }

  // When what is left begins on the activity's side. A host keeps its lead over its GPU, which may
  // be what hides it, but nothing waits longer than that for work that is gone.
  [[nodiscard]] int64_t BeginNs(ActivityId id) const {
    const bool on_gpu =
        old_.source == WorkSource::kGpuProfile && old_.activities[id].kind != WorkKind::kHost;
    return on_gpu ? first_kernel_ns_.value_or(*origin_ns_) : *origin_ns_;
  }

  const WorkGraph& old_;
  Stretches stretches_;
  std::vector<ActivityTime> times_;
  WorkGraph new_;
  std::vector<std::vector<ActivityId>> stand_ins_;  // By old activity: the new ones to wait for.
  std::set<int32_t> broken_steps_;
  Maybe<int64_t> origin_ns_;
  Maybe<int64_t> first_kernel_ns_;
  Maybe<ActivityId> latest_;  // The last old activity that was kept.
};

CutWork Cut(const WorkGraph& graph, std::span<const CallFate> fates, const StepFilter& keeps_step) {
  Stretches stretches = FindStretches(graph, fates, keeps_step);
  const bool is_whole = std::ranges::count(stretches, Maybe<int32_t>()) == 0;
  CutWork cut = is_whole ? CutWork{graph} : Cutter(graph, std::move(stretches)).Cut();
  std::vector<int32_t> kept;
  int32_t call = 0;
  for (const CallFate fate : fates) {
    if (fate == CallFate::kKept) kept.push_back(call);
    if (fate != CallFate::kCut) ++call;
  }
  LeaveCallsOut(kept, cut.graph);
  return cut;
}

}  // namespace

int64_t CutCalls(Trace& trace, const CallFates& fates, const StepFilter& keeps_step) {
  std::map<std::pair<int32_t, std::vector<CallFate>>, std::vector<int32_t>> ranks_by_choice;
  for (int32_t index = 0; index < std::ssize(trace.ranks); ++index) {
    const Maybe<int32_t> work = std::exchange(trace.ranks[index].work, {});
    if (work) ranks_by_choice[{*work, fates[index]}].push_back(index);
  }
  const std::vector<WorkGraph> graphs = std::exchange(trace.work, {});
  const int64_t dropped = KeepCalls(
      trace, [&](int32_t rank, int32_t call) { return fates[rank][call] == CallFate::kKept; });
  for (const auto& [choice, rank_indices] : ranks_by_choice) {
    CutWork cut = Cut(graphs[choice.first], choice.second, keeps_step);
    for (const int32_t index : rank_indices) {
      RankTrace& rank = trace.ranks[index];
      rank.work = static_cast<int32_t>(trace.work.size());
      if (rank.work_origin_ns) rank.work_origin_ns = *rank.work_origin_ns + cut.shift_ns;
    }
    trace.work.push_back(std::move(cut.graph));
  }
  Compact(trace);
  return dropped;
}

}  // namespace commreplay
