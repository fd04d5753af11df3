#pragma once

#include <string>

#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// Writes the last pass as Trace Event JSON, which Perfetto opens: a process for each rank, a track
// for each stream. Returns how many calls it left out for lack of a start or a latency. If that is
// all of them it writes nothing, and throws an Error.
int64_t WriteTimeline(const MatchedTrace& matched, const Timings& timings, Maybe<int32_t> only_rank,
                      const std::string& path);

}  // namespace commreplay
