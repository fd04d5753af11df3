#include "trace/compute/play.h"

#include <algorithm>
#include <limits>

namespace commreplay {

std::vector<ActivityTime> PlayWork(const WorkGraph& graph, int64_t start_ns,
                                   std::span<const CallTime> calls) {
  std::vector<ActivityTime> times;
  times.reserve(graph.activities.size());
  auto call = calls.begin();
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    const Activity& activity = graph.activities[id];
    int64_t ready_ns = start_ns;
    for (const auto& [on, lag_ns] : DependenciesOf(graph, id)) {
      ready_ns = std::max(ready_ns, (on == kStartOfWork ? start_ns : times[on].end_ns) + lag_ns);
    }
    int64_t duration_ns = activity.duration_ns;
    if (activity.kind == WorkKind::kCall && call != calls.end()) {
      ready_ns = call->start_ns.value_or(ready_ns);
      duration_ns = call->duration_ns.value_or(0);
      ++call;
    }
    times.push_back({ready_ns, ready_ns + duration_ns});
  }
  return times;
}

std::vector<int64_t> WorkStartsNs(const Trace& trace) {
  int64_t earliest_ns = std::numeric_limits<int64_t>::max();
  for (const RankTrace& rank : trace.ranks) {
    earliest_ns = std::min(earliest_ns, rank.work_origin_ns.value_or(earliest_ns));
  }
  std::vector<int64_t> starts_ns;
  starts_ns.reserve(trace.ranks.size());
  for (const RankTrace& rank : trace.ranks) {
    starts_ns.push_back(rank.work_origin_ns.value_or(earliest_ns) - earliest_ns);
  }
  return starts_ns;
}

}  // namespace commreplay
