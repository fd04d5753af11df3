#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "tests/report/timed_runs.h"
#include "trace/compute/play.h"

// Small recordings with the work around their calls.
namespace commreplay {

inline constexpr int64_t kUs = 1000;

struct Piece {
  WorkKind kind = WorkKind::kCompute;
  int64_t time_us = 0;
  std::string label;
};
using Step = std::vector<Piece>;

// A rank that does one thing after another.
inline WorkGraph InTurn(const std::vector<Step>& steps, WorkSource source) {
  WorkGraph graph{.source = source};
  ActivityId last = kStartOfWork;
  for (int32_t step = 0; step < std::ssize(steps); ++step) {
    for (const Piece& piece : steps[step]) {
      graph.labels.push_back(piece.label);
      last = AddActivity(graph,
                         {.kind = piece.kind,
                          .label = static_cast<int32_t>(graph.labels.size()) - 1,
                          .step = step,
                          .duration_ns = piece.time_us * kUs},
                         std::array{Dependency{last}});
    }
  }
  return graph;
}

// A recording in which each rank's calls are all_reduces, at the times that its graph gives them.
inline Trace JobOf(std::vector<WorkGraph> graphs) {
  const std::vector<ActivityId> calls = CallActivities(graphs.front());
  Trace trace =
      AllReduces(static_cast<int32_t>(graphs.size()), std::vector<int64_t>(calls.size(), 8));
  for (RankTrace& rank : trace.ranks) {
    const WorkGraph& graph = graphs[rank.rank];
    const std::vector<ActivityTime> times = PlayWork(graph, 0);
    for (const ActivityId id : CallActivities(graph)) {
      trace.programs[rank.program].calls[rank.times.size()].step = graph.activities[id].step;
      rank.times.push_back({times[id].start_ns, times[id].end_ns - times[id].start_ns});
    }
    rank.work = rank.rank;
    rank.work_origin_ns = 0;
  }
  trace.work = std::move(graphs);
  trace.clock = Clock::kDevice;
  return trace;
}

inline Trace JobOf(const std::vector<std::vector<Step>>& ranks, WorkSource source) {
  std::vector<WorkGraph> graphs;
  graphs.reserve(ranks.size());
  for (const std::vector<Step>& steps : ranks) graphs.push_back(InTurn(steps, source));
  return JobOf(std::move(graphs));
}

inline Result Recorded(const Trace& trace, const SummaryOptions& options = {}) {
  return ResultOf(trace, RecordedTimings(trace), options);
}

// A replay whose calls ran just as recorded.
inline Timings Paced(const Trace& trace) {
  Pass pass;
  for (const RankTrace& rank : trace.ranks) pass.ranks.push_back({.calls = rank.times});
  return ReplayOf(Mode::kPaced, {pass});
}

// In each of two steps, rank 1 does `extra` for 60 us while rank 0 waits.
inline Trace DelayedBy(WorkKind kind, const std::string& label,
                       WorkSource source = WorkSource::kCpuProfile) {
  using enum WorkKind;
  const Step early = {{kHost, 10}, {kCompute, 100, "mm"}, {kCall, 90, "train.py(7): sync"}};
  const Step late = {
      {kHost, 10}, {kind, 60, label}, {kCompute, 100, "mm"}, {kCall, 30, "train.py(7): sync"}};
  return JobOf({{early, early}, {late, late}}, source);
}

}  // namespace commreplay
