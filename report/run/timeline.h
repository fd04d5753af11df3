#pragma once

#include <cstdint>
#include <string>

#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// They take about 300 MB, and a browser must hold them all.
inline constexpr int64_t kMostTimelineActivities = 2'000'000;

struct TimelineOmissions {
  int64_t calls = 0;          // They lack a start or a latency.
  int32_t work_of_ranks = 0;  // So many ranks have only their calls, to keep to the limit.
};

// Writes the last pass as Trace Event JSON, which Perfetto opens: a process for each rank, a track
// for each lane. A recording or a paced run also has its steps and the work around its calls, on
// evenly spaced ranks if it exceeds `most_activities`. If no call has a start and a latency it
// writes nothing, and throws an Error.
TimelineOmissions WriteTimeline(const MatchedTrace& matched, const Timings& timings,
                                Maybe<int32_t> only_rank, const std::string& path,
                                int64_t most_activities = kMostTimelineActivities);

}  // namespace commreplay
