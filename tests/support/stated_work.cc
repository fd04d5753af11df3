#include "tests/support/stated_work.h"

#include <algorithm>
#include <utility>

#include "trace/compute/play.h"

namespace commreplay {

StatedCompute Overlap(int32_t call, int64_t duration_ns) {
  return {.before_call = call + 1, .duration_ns = duration_ns, .overlaps = true};
}

Trace WithCompute(Trace trace, const std::vector<StatedCompute>& stated,
                  Maybe<int32_t> rank_index) {
  for (int32_t index = 0; index < std::ssize(trace.ranks); ++index) {
    if (rank_index.value_or(index) != index) continue;
    RankTrace& rank = trace.ranks[index];
    InferredWork work = InferWork(trace.programs[rank.program], rank.times, stated);
    rank.work = static_cast<int32_t>(trace.work.size());
    rank.work_origin_ns = work.origin_ns;
    trace.work.push_back(std::move(work.graph));
  }
  Compact(trace);
  return trace;
}

std::vector<int64_t> ReadyTimesNs(Trace trace, int64_t call_ns, int32_t rank_index) {
  InferMissingWork(trace);
  Validate(trace);
  const RankTrace& rank = trace.ranks[rank_index];
  const WorkGraph& graph = trace.work[*rank.work];
  const std::vector<CallTime> calls(CallsOf(trace, rank).size(), {.duration_ns = call_ns});
  const std::vector<ActivityTime> times = PlayWork(graph, 0, calls);
  std::vector<int64_t> ready_ns;
  for (const ActivityId call : CallActivities(graph)) ready_ns.push_back(times[call].start_ns);
  int64_t& end_ns = ready_ns.emplace_back();
  for (const ActivityTime& time : times) end_ns = std::max(end_ns, time.end_ns);
  return ready_ns;
}

}  // namespace commreplay
