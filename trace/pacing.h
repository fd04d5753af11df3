#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "trace/launch.h"

// The compute around a rank's launches, which paced mode keeps: as the trace states it, or else as
// follows from the recorded times.
namespace commreplay {

struct Hold {
  // The compute between the rank being free to issue the launch and issuing it.
  Maybe<int64_t> gap_ns;
  // The recorded start, counted from PacingOriginNs. It holds the launch back if no gap is known.
  Maybe<int64_t> due_ns;
  // The compute between issuing the launch and the rank's next wait.
  int64_t overlap_ns = 0;
};

// When a rank that is free from `free_ns` issues the launch. Both count from the start of the pass.
inline int64_t IssueNs(const Hold& hold, int64_t free_ns) {
  return hold.gap_ns ? free_ns + *hold.gap_ns : std::max(free_ns, hold.due_ns.value_or(0));
}

// The earliest recorded start on any rank.
Maybe<int64_t> TraceStartNs(const Trace& trace);

// The same, or the start of the compute that is stated before a rank's first call.
Maybe<int64_t> PacingOriginNs(const Trace& trace);

// From the first recorded start of a launch's calls to the last end. `times` are as in RankTrace.
struct RecordedSpan {
  Maybe<int64_t> start_ns;
  Maybe<int64_t> end_ns;
};
RecordedSpan SpanOf(const Launch& launch, std::span<const CallTime> times);

// One for each of a rank's launches.
std::vector<Hold> Holds(std::span<const Call> calls, std::span<const CallTime> times,
                        std::span<const Launch> launches, Maybe<int64_t> origin_ns);

// By launch, whether it started just as the one before it on its stream ended, with no wait between
// them. Its start then says when the stream fell free, not when the rank issued it.
std::vector<bool> FindQueued(std::span<const CallTime> times, std::span<const Launch> launches);

// Counts the queued launches whose gap is not stated, and so includes their time in the queue.
void CautionOnQueued(const Trace& trace, Notes& notes);

// That, and whatever else keeps a paced pass from following the speed of its calls.
void CautionOnPacing(const Trace& trace, Notes& notes);

}  // namespace commreplay
