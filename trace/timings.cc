#include "trace/timings.h"

#include <array>

namespace commreplay {

std::string_view Name(Source source) {
  return std::array{"recorded", "simulated", "replayed"}.at(static_cast<size_t>(source));
}

std::string_view Name(Mode mode) {
  return std::array{"drained", "chained", "paced"}.at(static_cast<size_t>(mode));
}

Timings RecordedTimings(const Trace& trace) {
  Timings timings{.source = Source::kRecorded, .clock = trace.clock};
  if (!trace.nccl_version.empty()) timings.environment.versions["nccl"] = trace.nccl_version;
  Pass& pass = timings.passes.emplace_back();
  const Maybe<int64_t> trace_start_ns = TraceStartNs(trace);
  // A clock that counts from a boot or from the start of a profile never gets this far.
  constexpr int64_t kYear2001UnixS = 978'307'200;
  if (const int64_t unix_s = trace_start_ns.value_or(0) / 1'000'000'000; unix_s >= kYear2001UnixS) {
    timings.environment.started_unix_s = unix_s;
  }
  for (const RankTrace& rank : trace.ranks) {
    pass.ranks.push_back({.calls = rank.times});
    for (CallTime& time : pass.ranks.back().calls) {
      if (time.start_ns) time.start_ns = *time.start_ns - *trace_start_ns;
    }
  }
  return timings;
}

}  // namespace commreplay
