#include "trace/transform/overlap.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "trace/base/note_ids.h"
#include "trace/launch.h"
#include "trace/transform/dependents.h"

namespace commreplay {
namespace {

// By call: the first call of the next launch, if it is to be overlapped.
std::vector<Maybe<int32_t>> ChooseCalls(std::span<const Op> ops, const Program& program,
                                        const WorkGraph& graph) {
  const std::span<const Call> calls = program.calls;
  const std::vector<Maybe<int32_t>> awaiting = FirstCallsAwaiting(graph);
  std::vector<Maybe<int32_t>> chosen(calls.size());
  std::map<int32_t, int32_t> busy_until;  // By slot: the call before which all have been awaited.
  for (const Launch& launch : Launches(program)) {
    Maybe<int32_t> awaited_before;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      if (awaiting[call]) awaited_before = std::max(*awaiting[call], awaited_before.value_or(0));
    }
    if (!awaited_before) continue;
    // The last of DDP's buckets is awaited at once, but is no blocking call.
    int32_t& busy = busy_until[calls[launch.first_call].group_slot];
    const bool blocks = *awaited_before <= launch.end_call && busy <= launch.first_call;
    busy = std::max(busy, *awaited_before);
    const auto is_named = [&](const Call& call) { return std::ranges::count(ops, call.op) > 0; };
    if (blocks &&
        std::ranges::all_of(calls.subspan(launch.first_call, launch.call_count()), is_named)) {
      std::fill_n(chosen.begin() + launch.first_call, launch.call_count(), launch.end_call);
    }
  }
  return chosen;
}

class Overlapper {
 public:
  Overlapper(const WorkGraph& graph, std::span<const Maybe<int32_t>> chosen)
      : old_(graph), new_(graph), deadlines_(graph.activities.size()) {
    new_.activities.clear();
    new_.dependencies.clear();
    const std::vector<ActivityId> calls = CallActivities(graph);
    for (size_t call = 0; call < calls.size(); ++call) {
      if (!chosen[call]) continue;
      deadlines_[calls[call]] = *chosen[call] < std::ssize(calls)
                                    ? calls[*chosen[call]]
                                    : static_cast<ActivityId>(graph.activities.size());
    }
  }

  // The graph, and how many of its calls now overlap some work.
  std::pair<WorkGraph, int64_t> Overlap() && {
    std::vector<bool> overlaps(old_.activities.size());
    for (ActivityId id = 0; id < std::ssize(old_.activities); ++id) {
      const Activity& activity = old_.activities[id];
      std::vector<Dependency> after = TakeDueWaits(id);
      for (const Dependency& wait : DependenciesOf(old_, id)) {
        if (!CanPutOff(wait, id)) {
          after.push_back(wait);
          continue;
        }
        // As if the call took no time: the latency of the next launch stays.
        for (const Dependency& issue : DependenciesOf(new_, wait.on)) {
          after.push_back({issue.on, issue.lag_ns + std::max<int64_t>(wait.lag_ns, 0)});
        }
        put_off_[activity.lane].push_back(wait);
        before_call_.push_back(wait);
      }
      if (activity.kind != WorkKind::kCall && activity.duration_ns > 0) {
        for (const Dependency& wait : put_off_[activity.lane]) overlaps[wait.on] = true;
      }
      // Of two on one activity, the longer lag holds.
      std::ranges::sort(after, {}, [](Dependency one) { return std::pair(one.on, -one.lag_ns); });
      const auto is_same = [](Dependency a, Dependency b) { return a.on == b.on; };
      after.erase(std::unique(after.begin(), after.end(), is_same), after.end());
      AddActivity(new_, activity, after);
    }
    return {std::move(new_), std::count(overlaps.begin(), overlaps.end(), true)};
  }

 private:
  [[nodiscard]] bool CanPutOff(const Dependency& wait, ActivityId id) const {
    return wait.on != kStartOfWork && id < deadlines_[wait.on].value_or(0) &&
           old_.activities[id].kind != WorkKind::kCall &&
           old_.activities[id].step == old_.activities[wait.on].step;
  }

  std::vector<Dependency> TakeDueWaits(ActivityId id) {
    const Activity& activity = old_.activities[id];
    std::vector<Dependency> due;
    if (activity.kind == WorkKind::kCall) due.swap(before_call_);
    std::erase_if(put_off_[activity.lane], [&](const Dependency& wait) {
      if (CanPutOff(wait, id)) return false;
      due.push_back(wait);
      return true;
    });
    return due;
  }

  const WorkGraph& old_;
  WorkGraph new_;
  std::vector<Maybe<ActivityId>> deadlines_;            // By activity, for the chosen calls.
  std::map<int16_t, std::vector<Dependency>> put_off_;  // By the lane that will wait.
  std::vector<Dependency> before_call_;
};

}  // namespace

void OverlapCalls(std::span<const Op> ops, Trace& trace) {
  // By program and old graph: the new graph, and its overlapped calls.
  std::map<std::pair<int32_t, int32_t>, std::pair<int32_t, int64_t>> done;
  int64_t overlapped = 0;
  for (RankTrace& rank : trace.ranks) {
    const auto [entry, is_new] = done.try_emplace({rank.program, *rank.work});
    if (is_new) {
      const WorkGraph& old = trace.work[*rank.work];
      auto [graph, calls] =
          Overlapper(old, ChooseCalls(ops, trace.programs[rank.program], old)).Overlap();
      entry->second = {static_cast<int32_t>(trace.work.size()), calls};
      trace.work.push_back(std::move(graph));
    }
    rank.work = entry->second.first;
    overlapped += entry->second.second;
  }
  Compact(trace);
  trace.notes.Add(NoteId::kCallsOverlapped,
                  "Blocking calls now run beside the work after them. The gain is an upper bound: "
                  "the trace does not show which of that work needs their results.",
                  overlapped);
  if (overlapped == 0) {
    trace.notes.Add(NoteId::kNothingToChange,
                    "--overlap finds no such blocking call with work after it.");
  }
}

}  // namespace commreplay
