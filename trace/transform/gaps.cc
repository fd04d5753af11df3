#include "trace/transform/gaps.h"

#include <algorithm>
#include <map>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/pacing.h"

namespace commreplay {
namespace {

Program WithGaps(const Trace& trace, const RankTrace& rank, Maybe<int64_t> origin_ns) {
  Program program = trace.programs[rank.program];
  const std::vector<Launch> launches = Launches(program);
  const std::vector<Hold> holds = Holds(program.calls, rank.times, launches, origin_ns);
  for (size_t index = 0; index < launches.size(); ++index) {
    if (!holds[index].gap_ns) continue;
    const Launch& launch = launches[index];
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      program.calls[call].compute_ns = {};
    }
    program.calls[launch.first_call].compute_ns = std::min(*holds[index].gap_ns, kMaxDurationNs);
  }
  return program;
}

bool HasLatencies(const RankTrace& rank) {
  return std::ranges::any_of(rank.times,
                             [](const CallTime& time) { return time.duration_ns.has_value(); });
}

}  // namespace

void StateGaps(Trace& trace) {
  CautionOnQueued(trace, trace.notes);
  const Maybe<int64_t> origin_ns = PacingOriginNs(trace);
  // Ranks that were filled in have another's program and times, and go on sharing with it.
  std::map<int32_t, const RankTrace*> latest_by_program;
  for (RankTrace& rank : trace.ranks) {
    if (!HasLatencies(rank)) continue;
    const RankTrace* latest = std::exchange(latest_by_program[rank.program], &rank);
    if (latest != nullptr && latest->times == rank.times) {
      rank.program = latest->program;
    } else {
      trace.programs.push_back(WithGaps(trace, rank, origin_ns));
      rank.program = static_cast<int32_t>(trace.programs.size()) - 1;
    }
  }
  if (!latest_by_program.empty()) Compact(trace);
}

void ReplaceLatenciesWithGaps(Trace& trace) {
  if (std::ranges::none_of(trace.ranks, HasLatencies)) return;
  StateGaps(trace);
  for (RankTrace& rank : trace.ranks) {
    if (HasLatencies(rank)) rank.times = {};
  }
  trace.clock = Clock::kNone;
  trace.notes.Add(NoteId::kLatenciesDropped,
                  "Recorded latencies were dropped, since the traffic has changed; the compute "
                  "between calls was kept.");
}

}  // namespace commreplay
