#include "trace/transform/gaps.h"

#include <algorithm>
#include <map>

#include "trace/base/limits.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

Program WithGaps(const Trace& trace, const RankTrace& rank, Maybe<int64_t> trace_start_ns) {
  Program program = trace.programs[rank.program];
  const std::vector<Launch> launches = Launches(program);
  const std::vector<Hold> holds = Holds(program.calls, rank.times, launches, trace_start_ns);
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

}  // namespace

void ReplaceLatenciesWithGaps(Trace& trace) {
  const Maybe<int64_t> trace_start_ns = TraceStartNs(trace);
  // Ranks that were filled in have another's program and times, and go on sharing with it.
  struct Replacement {
    std::vector<CallTime> times;
    int32_t program = 0;
  };
  std::map<int32_t, Replacement> latest_by_program;
  for (RankTrace& rank : trace.ranks) {
    if (std::none_of(rank.times.begin(), rank.times.end(),
                     [](const CallTime& time) { return time.duration_ns; })) {
      continue;
    }
    Replacement& latest = latest_by_program[rank.program];
    if (latest.times != rank.times) {
      trace.programs.push_back(WithGaps(trace, rank, trace_start_ns));
      latest = {std::move(rank.times), static_cast<int32_t>(trace.programs.size()) - 1};
    }
    rank.program = latest.program;
    rank.times = {};
  }
  if (latest_by_program.empty()) return;
  trace.clock = Clock::kNone;
  trace.notes.Add(NoteKind::kChanged,
                  "Recorded latencies were dropped, since the traffic has changed; the compute "
                  "between calls was kept.");
  Compact(trace);
}

}  // namespace commreplay
