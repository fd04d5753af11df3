#include "trace/fill/recorded_times.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/compute/play.h"
#include "trace/launch.h"
#include "trace/match/agree.h"

namespace commreplay {
namespace {

std::vector<RecordedTimes::Parts> PartsOfCalls(const WorkGraph& work, const Program& program) {
  const std::vector<ActivityId> activities = CallActivities(work);
  const std::vector<ActivityTime> times = PlayWork(work, 0);
  const LaunchGraph graph = GraphOf(program);
  // Other graphs do not play back with the recorded starts, so they show no queue.
  const bool shows_queue =
      work.source == WorkSource::kCpuProfile || work.source == WorkSource::kGpuProfile;
  std::vector<int64_t> ends_ns(graph.size());
  std::vector<RecordedTimes::Parts> parts;
  for (int32_t index = 0; index < graph.size(); ++index) {
    int64_t free_ns = 0;
    for (const int32_t before : graph.predecessors[index]) {
      if (shows_queue) free_ns = std::max(free_ns, ends_ns[before]);
    }
    ends_ns[index] = free_ns;
    const Launch& launch = graph.launches[index];
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      const auto [start_ns, end_ns] = times[activities[call]];
      ends_ns[index] = std::max(ends_ns[index], end_ns);
      const int64_t began_ns = std::clamp(free_ns, start_ns, end_ns);
      parts.push_back({.queued_ns = began_ns - start_ns});
      if (end_ns > start_ns) parts.back().own_ns = end_ns - began_ns;
    }
  }
  return parts;
}

bool IsUnsized(const Call& call) {
  return call.op != Op::kBarrier && !call.in_bytes && !call.out_bytes;
}

}  // namespace

RecordedTimes::Parts RecordedTimes::PartsOf(CallRef call) {
  const Trace& trace = matched_.trace;
  const RankTrace& rank = trace.ranks[call.rank_index];
  const auto [entry, is_new] = parts_.try_emplace({*rank.work, rank.program});
  if (is_new) entry->second = PartsOfCalls(trace.work[*rank.work], trace.programs[rank.program]);
  return entry->second[call.call];
}

Maybe<int64_t> RecordedTimes::ShortestNs(const Operation& operation) {
  if (matched_.trace.coverage.enqueue_times) return {};
  Maybe<int64_t> shortest_ns;
  for (const CallRef member : MembersOf(matched_, operation)) {
    if (const Maybe<int64_t> own_ns = PartsOf(member).own_ns) {
      shortest_ns = std::min(*own_ns, shortest_ns.value_or(*own_ns));
    }
  }
  return shortest_ns;
}

std::vector<Maybe<int64_t>> KeepTimesOfUnsized(MatchedTrace& matched) {
  Trace& trace = matched.trace;
  RecordedTimes recorded(matched);
  std::vector<Maybe<int64_t>> kept_ns;
  int64_t kept = 0;
  for (OperationId id = 0; id < std::ssize(matched.operations); ++id) {
    const CallRef first = MembersOf(matched, matched.operations[id]).front();
    if (!IsUnsized(CallAt(trace, first))) continue;
    const Maybe<int64_t> time_ns = recorded.ShortestNs(matched.operations[id]);
    // A call whose kernel ran outside a GPU's profile takes no time in the recording either.
    const WorkSource source = trace.work[*trace.ranks[first.rank_index].work].source;
    if (!time_ns && source != WorkSource::kGpuProfile) {
      throw Error("{} cannot be run without its size. {}", DescribeCall(trace, first),
                  HowToRecordSizes(trace));
    }
    kept_ns.resize(matched.operations.size());
    kept_ns[id] = time_ns.value_or(0);
    kept += WeightOf(matched, matched.operations[id]);
  }
  // A what-if may have prepared the trace before.
  if (trace.notes.Find(NoteId::kUnsizedCallsKeepTime) == nullptr) {
    trace.notes.Add(NoteId::kUnsizedCallsKeepTime,
                    "Operations without a size keep their recorded time, whatever the system.",
                    kept);
  }
  return kept_ns;
}

std::string HowToRecordSizes(const Trace& trace) {
  const Note* advice = trace.notes.Find(NoteId::kSizesNotRecorded);
  return advice != nullptr ? advice->text : "The trace does not hold the sizes.";
}

}  // namespace commreplay
