#include "report/step/path.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "trace/compute/breakdown.h"
#include "trace/compute/cpu_order.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

// One rank's activities, each with the one whose end let it start.
struct Chains {
  std::span<const ActivityTime> times;
  std::vector<ActivityId> calls;
  std::vector<ActivityId> released_by;
};

// In a run, a call also waits for those before it on its stream and on its communicator.
void AddLaunchOrder(const LaunchGraph& order, std::vector<int64_t>& ready_ns, Chains& chains) {
  for (size_t call = 0; call < chains.calls.size(); ++call) {
    const ActivityId id = chains.calls[call];
    for (const int32_t index : order.predecessors[order.launch_of_call[call]]) {
      const Launch& before = order.launches[index];
      for (int32_t earlier = before.first_call; earlier < before.end_call; ++earlier) {
        const int64_t end_ns = chains.times[chains.calls[earlier]].end_ns;
        if (end_ns <= ready_ns[id]) continue;
        ready_ns[id] = end_ns;
        chains.released_by[id] = chains.calls[earlier];
      }
    }
  }
}

Chains ChainsOf(const PlayedPass& played, Source source, int32_t rank_index,
                std::span<const ActivityTime> times) {
  const WorkGraph& graph = played.GraphOf(rank_index);
  const int64_t start_ns = played.StartNs(rank_index);
  Chains chains{times, CallActivities(graph), std::vector(times.size(), kStartOfWork)};
  std::vector<int64_t> ready_ns(times.size());
  for (ActivityId id = 0; id < std::ssize(times); ++id) {
    // Of two that release it at once, the one that ends later has the less slack.
    std::pair latest_ns(std::numeric_limits<int64_t>::min(), start_ns);
    for (const auto& [on, lag_ns] : DependenciesOf(graph, id)) {
      const int64_t end_ns = on == kStartOfWork ? start_ns : times[on].end_ns;
      if (std::pair(end_ns + lag_ns, end_ns) <= latest_ns) continue;
      latest_ns = {end_ns + lag_ns, end_ns};
      chains.released_by[id] = on;
    }
    ready_ns[id] = latest_ns.first;
  }
  if (!played.as_recorded()) {
    const Trace& trace = played.trace();
    const Program& program = trace.programs[trace.ranks[rank_index].program];
    const bool on_cpus = source == Source::kSimulated && graph.source == WorkSource::kCpuProfile;
    AddLaunchOrder(on_cpus ? CpuGraphOf(program) : GraphOf(program), ready_ns, chains);
  }
  return chains;
}

// Appends the segments from `last` back to the call before it, the latest first, and an empty one
// for that call's end. `of_last` has the rank, and the call if `last` is one, which counts until
// `overrun_ns` after its end.
void WalkBack(const WorkGraph& graph, const Chains& chains, ActivityId last, PathSegment of_last,
              Maybe<int64_t> wait_ns, int64_t overrun_ns, std::vector<PathSegment>& segments) {
  ActivityTime time{chains.times[last].start_ns, chains.times[last].end_ns + overrun_ns};
  int64_t until_ns = time.end_ns;
  PathSegment segment = of_last;
  const auto add = [&](TimeSlice slice) {
    slice.time.end_ns = std::min(slice.time.end_ns, until_ns);  // A lag may be negative.
    if (slice.duration_ns() <= 0) return;
    until_ns = slice.time.start_ns;
    segment.slice = slice;
    segments.push_back(segment);
  };
  for (ActivityId id = last;;) {
    segment.activity = &graph.activities[id];
    const auto [waiting, rest] = SlicesOf(segment.activity->kind, time, wait_ns);
    add(rest);
    add(waiting);
    segment.call = nullptr;
    wait_ns = {};
    id = chains.released_by[id];
    if (id == kStartOfWork) return;
    time = chains.times[id];
    add({TimeKind::kLaunchLatency, {time.end_ns, until_ns}});
    if (graph.activities[id].kind != WorkKind::kCall) continue;
    segment.activity = &graph.activities[id];
    segment.slice = {TimeKind::kCommunication, {until_ns, until_ns}};
    segments.push_back(segment);
    return;
  }
}

// A member's call may run on after that of the last to arrive has ended, as where ranks take turns
// on one GPU. The empty segment at the end of its call grows to cover that time, or else goes.
void CoverLateEnds(std::vector<PathSegment>& path) {
  constexpr int64_t kClockErrorNs = 50'000;
  for (size_t index = 1; index < path.size(); ++index) {
    const PathSegment& before = path[index - 1];
    PathSegment& end = path[index];
    if (end.slice.duration_ns() > 0 || before.call == nullptr) continue;
    if (end.slice.time.end_ns - before.slice.time.end_ns <= kClockErrorNs) continue;
    end.slice.time.start_ns = before.slice.time.end_ns;
    end.call = before.call;
  }
  std::erase_if(path, [](const PathSegment& one) { return one.slice.duration_ns() <= 0; });
}

}  // namespace

PathFinder::PathFinder(const PlayedPass& played, const Meetings& meetings)
    : played_(played), meetings_(meetings), links_of_rank_(played.trace().ranks.size()) {}

void PathFinder::Add(std::span<const int32_t> alike, std::span<const ActivityTime> times) {
  const WorkGraph& graph = played_.GraphOf(alike.front());
  const Chains chains = ChainsOf(played_, meetings_.source(), alike.front(), times);
  Links links{.rank_index = alike.front()};
  std::vector<Maybe<int32_t>> nearest_call(times.size());
  for (ActivityId id = 0; id < std::ssize(times); ++id) {
    const WorkKind kind = graph.activities[id].kind;
    if (chains.released_by[id] != kStartOfWork) {
      nearest_call[id] = nearest_call[chains.released_by[id]];
    }
    if (kind == WorkKind::kCall) {
      const auto call = static_cast<int32_t>(links.call_before.size());
      links.call_before.push_back(std::exchange(nearest_call[id], call));
    }
    if (RunsBesideGpu(graph, kind)) continue;
    if (links.last == kStartOfWork || times[id].end_ns >= links.end_ns) {
      links.last = id;
      links.end_ns = times[id].end_ns;
      links.last_call = nearest_call[id];
    }
  }
  if (links.last == kStartOfWork) return;
  for (const int32_t index : alike) links_of_rank_[index] = static_cast<int32_t>(links_.size());
  links_.push_back(std::move(links));
}

const PathFinder::Links* PathFinder::LinksOf(int32_t rank_index) const {
  return links_of_rank_[rank_index] ? &links_[*links_of_rank_[rank_index]] : nullptr;
}

std::vector<PathFinder::Leg> PathFinder::LegsBackFrom(int32_t rank_index) const {
  const Links& links = *LinksOf(rank_index);
  std::vector<Leg> legs;
  if (played_.GraphOf(rank_index).activities[links.last].kind != WorkKind::kCall) {
    legs.push_back({rank_index});
  }
  // Recorded times may contradict each other, so the path is kept from going round in a circle.
  std::vector<int32_t> earliest_call(links_of_rank_.size(), std::numeric_limits<int32_t>::max());
  for (Maybe<int32_t> call = links.last_call; call;) {
    CallRef ref{rank_index, *call};
    earliest_call[ref.rank_index] = ref.call;
    int64_t overrun_ns = 0;
    if (meetings_.Of(ref) != nullptr && !meetings_.ArrivedLast(ref)) {
      const CallRef last = meetings_.LastToArrive(ref);
      if (LinksOf(last.rank_index) != nullptr && last.call < earliest_call[last.rank_index]) {
        overrun_ns = meetings_.OutlastsNs(ref, last);
        ref = last;
        earliest_call[ref.rank_index] = ref.call;
      }
    }
    legs.push_back({ref.rank_index, ref.call, overrun_ns});
    rank_index = ref.rank_index;
    call = LinksOf(rank_index)->call_before[ref.call];
  }
  return legs;
}

std::vector<PathSegment> PathFinder::PathTo(RankRange ranks) const {
  Maybe<int32_t> latest;
  for (int32_t index = ranks.begin; index < ranks.end; ++index) {
    const Links* links = LinksOf(index);
    if (links != nullptr && (!latest || links->end_ns > LinksOf(*latest)->end_ns)) latest = index;
  }
  if (!latest) return {};
  const std::vector<Leg> legs = LegsBackFrom(*latest);
  std::map<int32_t, std::vector<size_t>> legs_by_links;
  for (size_t index = 0; index < legs.size(); ++index) {
    legs_by_links[*links_of_rank_[legs[index].rank_index]].push_back(index);
  }

  const Trace& trace = played_.trace();
  std::vector<std::vector<PathSegment>> segments(legs.size());
  for (const auto& [links_index, leg_indices] : legs_by_links) {
    const Links& links = links_[links_index];
    const std::vector<ActivityTime> times = played_.Play(links.rank_index);
    const Chains chains = ChainsOf(played_, meetings_.source(), links.rank_index, times);
    const WorkGraph& graph = played_.GraphOf(links.rank_index);
    for (const size_t index : leg_indices) {
      const auto [rank_index, call, overrun_ns] = legs[index];
      if (call) {
        WalkBack(graph, chains, chains.calls[*call],
                 {.rank_index = rank_index, .call = &CallAt(trace, {rank_index, *call})},
                 meetings_.WaitNs({rank_index, *call}), overrun_ns, segments[index]);
      } else {
        WalkBack(graph, chains, links.last, {.rank_index = rank_index}, {}, 0, segments[index]);
      }
    }
  }
  std::vector<PathSegment> path;
  for (const std::vector<PathSegment>& of_leg : segments) {
    path.insert(path.end(), of_leg.begin(), of_leg.end());
  }
  std::ranges::reverse(path);
  CoverLateEnds(path);
  return path;
}

}  // namespace commreplay
