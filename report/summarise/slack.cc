#include "report/summarise/slack.h"

#include <algorithm>

#include "trace/base/note_ids.h"

namespace commreplay {

Slack::Slack(const Trace& trace)
    : trace_(trace), is_possible_(trace.notes.Find(NoteId::kAsyncTimesIncludeSlack) != nullptr) {}

int64_t Slack::InLastNs(CallRef ref, int64_t span_ns) {
  if (!is_possible_) return 0;
  const Maybe<int32_t> work = trace_.ranks[ref.rank_index].work;
  if (!work || !HasTimeline(trace_.work[*work].source)) {
    return CallAt(trace_, ref).wait_after == 0 ? 0 : span_ns;
  }
  const Timeline& timeline = timelines_.try_emplace(*work, trace_.work[*work]).first->second;
  const int64_t end_ns = timeline.call_ends_ns[ref.call];
  return timeline.ComputedByNs(end_ns) - timeline.ComputedByNs(end_ns - span_ns);
}

Slack::Timeline::Timeline(const WorkGraph& graph) {
  const std::vector<ActivityTime> times = PlayWork(graph, 0);
  std::vector<ActivityTime> all;
  for (size_t id = 0; id < times.size(); ++id) {
    if (graph.activities[id].kind == WorkKind::kCall) call_ends_ns.push_back(times[id].end_ns);
    if (graph.activities[id].kind == WorkKind::kCompute) all.push_back(times[id]);
  }
  std::ranges::sort(all, {}, &ActivityTime::start_ns);
  int64_t sum_ns = 0;
  for (ActivityTime time : all) {
    if (!compute.empty()) time.start_ns = std::max(time.start_ns, compute.back().end_ns);
    if (time.end_ns <= time.start_ns) continue;
    compute.push_back(time);
    computed_ns.push_back(sum_ns += time.end_ns - time.start_ns);
  }
}

int64_t Slack::Timeline::ComputedByNs(int64_t time_ns) const {
  const auto begun =
      std::ranges::lower_bound(compute, time_ns, {}, &ActivityTime::start_ns) - compute.begin();
  if (begun == 0) return 0;
  return computed_ns[begun - 1] - std::max<int64_t>(0, compute[begun - 1].end_ns - time_ns);
}

}  // namespace commreplay
