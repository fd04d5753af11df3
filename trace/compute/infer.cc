#include "trace/compute/infer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "trace/base/limits.h"
#include "trace/compute/serial_work.h"
#include "trace/pacing.h"

namespace commreplay {
namespace {

WorkGraph Infer(const Program& program, std::span<const CallTime> times, Maybe<int64_t> origin_ns) {
  const std::vector<Launch> launches = Launches(program);
  const std::vector<Hold> holds = Holds(program.calls, times, launches, origin_ns);
  std::vector<std::vector<int32_t>> awaited(launches.size() + 1);
  SerialWork work(times.empty() ? WorkSource::kStated : WorkSource::kInferred);
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = launches[index];
    const Hold& hold = holds[index];
    for (const int32_t call : awaited[index]) work.Await(call);
    work.EnterStep(program.calls[launch.first_call].step);
    if (hold.gap_ns) {
      work.Compute(std::min(*hold.gap_ns, kMaxDurationNs));
    } else if (hold.due_ns) {
      work.HoldUntil(std::min(*hold.due_ns, kMaxDurationNs));
    }
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      work.Issue(times.empty() ? 0 : times[call].duration_ns.value_or(0));
      awaited[launch.awaited_before].push_back(call);
    }
    work.Compute(hold.overlap_ns);
  }
  return std::move(work).Finish();
}

}  // namespace

void InferMissingWork(Trace& trace) {
  const Maybe<int64_t> origin_ns = PacingOriginNs(trace);
  // Ranks with one program and equal times, or none, share a graph.
  std::map<int32_t, const RankTrace*> latest_by_program;
  for (RankTrace& rank : trace.ranks) {
    if (rank.work) continue;
    const RankTrace* latest = std::exchange(latest_by_program[rank.program], &rank);
    if (latest != nullptr && latest->times == rank.times) {
      rank.work = latest->work;
    } else {
      rank.work = static_cast<int32_t>(trace.work.size());
      trace.work.push_back(Infer(trace.programs[rank.program], rank.times, origin_ns));
    }
    if (!rank.times.empty()) rank.work_origin_ns = origin_ns;
  }
}

}  // namespace commreplay
