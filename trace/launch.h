#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// What a rank hands to the library at once: one call, or a run of coalesced calls. The deadlock
// proof, the simulator and the replay all follow this one model of a rank:
//
//   for each launch, in order:
//     wait for the earlier launches whose `awaited_before` is this one
//     if paced, hold (see Hold)
//     put the launch on its stream
//
// A launch starts when the one before it on its stream has ended. Its calls then progress
// independently, and it ends when all have. A send does not end before its receive has started.
//
// A call without a recorded stream gets its group's, or, for a send or receive, its peer's, as in
// PyTorch. One without a recorded wait is left to its stream, or blocks if that is unknown too.
struct Launch {
  int32_t first_call = 0;
  int32_t end_call = 0;
  int32_t stream = 0;          // Numbered from 0, in order of first use.
  int32_t awaited_before = 0;  // A later launch, or the number of launches: the end of the pass.
};

std::vector<Launch> Launches(const Program& program);

// What holds a launch back in paced mode. Either part may be unknown.
struct Hold {
  // The compute between the rank being free to issue the launch and issuing it.
  Maybe<int64_t> gap_ns;
  // The recorded start, counted from the trace's own.
  Maybe<int64_t> due_ns;
};

// The earliest recorded start on any rank.
Maybe<int64_t> TraceStartNs(const Trace& trace);

// One for each of a rank's launches. `times` are as in RankTrace.
std::vector<Hold> Holds(std::span<const Call> calls, std::span<const CallTime> times,
                        std::span<const Launch> launches, Maybe<int64_t> trace_start_ns);

}  // namespace commreplay
