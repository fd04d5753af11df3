#include "report/step/timeline.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/step/breakdowns.h"
#include "trace/base/text.h"
#include "trace/compute/intervals.h"

namespace commreplay {
namespace {

constexpr size_t kMostRanks = 4;
constexpr size_t kMostCriticalRanks = 3;  // So one that waits for them is seen too.
constexpr size_t kMostIntervals = 150;    // In a lane.
constexpr int64_t kFinestSegments = 150;  // So many of the shortest kept apart fill the window.
constexpr int64_t kMostLabels = 25;       // In a lane, which so many of the shortest named fill.

ActivityTime Clip(ActivityTime time, ActivityTime window) {
  return {std::clamp(time.start_ns, window.start_ns, window.end_ns),
          std::clamp(time.end_ns, window.start_ns, window.end_ns)};
}

std::vector<PathSegment> Within(std::span<const PathSegment> path, ActivityTime window) {
  std::vector<PathSegment> within;
  for (PathSegment segment : path) {
    segment.slice.time = Clip(segment.slice.time, window);
    if (segment.slice.duration_ns() > 0) within.push_back(segment);
  }
  return within;
}

std::set<int32_t> RanksToDraw(const PlayedPass& played, RankRange ranks,
                              std::span<const PathSegment> path) {
  std::map<int32_t, int64_t> time_ns;
  for (const PathSegment& segment : path)
    time_ns[segment.rank_index] += segment.slice.duration_ns();
  std::vector<std::pair<int32_t, int64_t>> critical(time_ns.begin(), time_ns.end());
  std::ranges::stable_sort(critical, std::greater(), [](const auto& of) { return of.second; });
  critical.resize(std::min(critical.size(), kMostCriticalRanks));
  std::set<int32_t> drawn;
  for (const auto& entry : critical) drawn.insert(entry.first);
  // Each is the furthest from those before it, so that a pipeline shows several stages.
  while (drawn.size() < kMostRanks) {
    int32_t furthest = ranks.begin;
    int32_t widest_gap = 0;
    for (int32_t index = ranks.begin; index < ranks.end; ++index) {
      int32_t gap = std::numeric_limits<int32_t>::max();
      for (const int32_t other : drawn) gap = std::min(gap, std::abs(index - other));
      if (gap <= widest_gap || !played.CanPlay(index)) continue;
      furthest = index;
      widest_gap = gap;
    }
    if (widest_gap == 0) break;
    drawn.insert(furthest);
  }
  return drawn;
}

// The shortest gap between intervals that leaves few enough of them.
int64_t ShortestGapKeptNs(std::span<const ActivityTime> intervals) {
  if (intervals.size() <= kMostIntervals) return 0;
  std::vector<int64_t> gaps_ns;
  for (size_t index = 1; index < intervals.size(); ++index) {
    gaps_ns.push_back(intervals[index].start_ns - intervals[index - 1].end_ns);
  }
  std::ranges::nth_element(gaps_ns, gaps_ns.begin() + (kMostIntervals - 1), std::greater());
  return gaps_ns[kMostIntervals - 1] + 1;
}

void FillLane(const Intervals& busy, int64_t origin_ns, results::StepTimeline::Lane& lane) {
  const std::span<const ActivityTime> intervals = busy.merged();
  const int64_t shortest_gap_ns = ShortestGapKeptNs(intervals);
  for (size_t index = 0; index < intervals.size();) {
    ActivityTime joined = intervals[index++];
    while (index < intervals.size() &&
           intervals[index].start_ns - joined.end_ns < shortest_gap_ns) {
      joined.end_ns = intervals[index++].end_ns;
    }
    lane.add_start_us(Microseconds(joined.start_ns - origin_ns));
    lane.add_duration_us(Microseconds(joined.end_ns - joined.start_ns));
    lane.add_busy_us(Microseconds(busy.WithinNs(joined)));
  }
}

using Label = std::pair<ActivityTime, std::string_view>;

void LabelLane(std::vector<Label> labels, int64_t origin_ns, results::StepTimeline::Lane& lane) {
  std::ranges::stable_sort(labels, {}, [](const Label& label) { return label.first.start_ns; });
  int64_t free_ns = origin_ns;
  for (const auto& [time, text] : labels) {
    if (time.start_ns < free_ns || text.empty()) continue;
    free_ns = time.end_ns;
    results::StepTimeline::Label& label = *lane.add_labels();
    label.set_text(Printable(text));
    label.set_start_us(Microseconds(time.start_ns - origin_ns));
    label.set_duration_us(Microseconds(time.end_ns - time.start_ns));
  }
}

void AddLanes(const PlayedPass& played, const Meetings& meetings, int32_t rank_index,
              ActivityTime window, results::StepTimeline& timeline) {
  const WorkGraph& graph = played.GraphOf(rank_index);
  const std::vector<ActivityTime> times = played.Play(rank_index);
  std::array<std::vector<ActivityTime>, kTimeKinds> by_kind;
  std::array<std::vector<Label>, kTimeKinds> labels;
  int32_t call = 0;
  for (size_t id = 0; id < times.size(); ++id) {
    const WorkKind kind = graph.activities[id].kind;
    Maybe<int64_t> wait_ns;
    std::string_view name = graph.labels[graph.activities[id].label];
    if (kind == WorkKind::kCall) {
      name = Name(CallAt(played.trace(), {rank_index, call}).op);
      wait_ns = meetings.WaitNs({rank_index, call++});
    }
    for (const TimeSlice& slice : SlicesOf(kind, times[id], wait_ns)) {
      const ActivityTime time = Clip(slice.time, window);
      if (time.end_ns <= time.start_ns) continue;
      by_kind[static_cast<size_t>(slice.kind)].push_back(time);
      if (time.end_ns - time.start_ns > (window.end_ns - window.start_ns) / kMostLabels) {
        labels[static_cast<size_t>(slice.kind)].emplace_back(time, name);
      }
    }
  }
  for (size_t kind = 0; kind < kTimeKinds; ++kind) {
    if (by_kind[kind].empty()) continue;
    results::StepTimeline::Lane& lane = *timeline.add_lanes();
    lane.set_rank(played.trace().ranks[rank_index].rank);
    lane.set_kind(std::string(Name(static_cast<TimeKind>(kind))));
    FillLane(Intervals(std::move(by_kind[kind])), window.start_ns, lane);
    LabelLane(std::move(labels[kind]), window.start_ns, lane);
  }
}

// Joins short neighbours under the rank and kind that take longest in them, and then equal ones.
// What is still too short to see goes to the segment before it.
std::vector<PathSegment> Coarsen(std::span<const PathSegment> path, int64_t shortest_ns) {
  std::vector<PathSegment> coarse;
  for (size_t index = 0; index < path.size();) {
    std::map<std::pair<int32_t, TimeKind>, int64_t> parts_ns;
    ActivityTime joined = path[index].slice.time;
    int64_t sum_ns = 0;
    do {
      const PathSegment& segment = path[index++];
      parts_ns[{segment.rank_index, segment.slice.kind}] += segment.slice.duration_ns();
      sum_ns += segment.slice.duration_ns();
      joined.end_ns = std::max(joined.end_ns, segment.slice.time.end_ns);
    } while (sum_ns < shortest_ns && index < path.size() &&
             path[index].slice.duration_ns() < shortest_ns);
    const auto [rank_index, kind] =
        std::ranges::max_element(parts_ns, {}, [](const auto& of) { return of.second; })->first;
    const bool is_sliver = 10 * sum_ns < shortest_ns;
    if (!coarse.empty() && (is_sliver || (coarse.back().rank_index == rank_index &&
                                          coarse.back().slice.kind == kind))) {
      int64_t& end_ns = coarse.back().slice.time.end_ns;
      end_ns = std::max(end_ns, joined.end_ns);
    } else {
      coarse.push_back({rank_index, {kind, joined}});
    }
  }
  return coarse;
}

}  // namespace

results::StepTimeline TimelineOf(const PlayedPass& played, const Meetings& meetings,
                                 RankRange ranks, std::span<const StepTime> steps,
                                 std::span<const PathSegment> path) {
  results::StepTimeline timeline;
  const int64_t end_ns = path.back().slice.time.end_ns;
  ActivityTime window{std::min(path.front().slice.time.start_ns, end_ns), end_ns};
  if (!steps.empty()) {
    std::vector<StepTime> by_length(steps.begin(), steps.end());
    std::ranges::stable_sort(by_length, {},
                             [](const StepTime& of) { return of.end_ns - of.start_ns; });
    const StepTime& typical = by_length[(by_length.size() - 1) / 2];
    const int32_t last = path.back().rank_index;
    const int64_t shift_ns =
        ShiftOfStepsNs(steps, DeviceSteps(played.GraphOf(last), played.Play(last)));
    window = {typical.start_ns + shift_ns, typical.end_ns + shift_ns};
    timeline.set_step(typical.step);
  }
  const int64_t duration_ns = window.end_ns - window.start_ns;
  timeline.set_duration_us(Microseconds(duration_ns));
  const std::vector<PathSegment> within = Within(path, window);
  for (const int32_t index : RanksToDraw(played, ranks, within)) {
    AddLanes(played, meetings, index, window, timeline);
  }
  for (const PathSegment& segment : Coarsen(within, duration_ns / kFinestSegments)) {
    results::StepTimeline::Segment& stored = *timeline.add_critical_path();
    stored.set_rank(played.trace().ranks[segment.rank_index].rank);
    stored.set_kind(std::string(Name(segment.slice.kind)));
    stored.set_start_us(Microseconds(segment.slice.time.start_ns - window.start_ns));
    stored.set_duration_us(Microseconds(segment.slice.duration_ns()));
  }
  return timeline;
}

}  // namespace commreplay
