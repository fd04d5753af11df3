#pragma once

#include <cstdint>
#include <span>

#include "trace/match/matched_trace.h"

// The stretch of time that a rank's recording covers.
namespace commreplay {

// From a rank's first recorded start to its last recorded end. Without times it spans all time.
struct Window {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};
Window WindowOf(const RankTrace& rank);

// One rank's calls, less the first ones if they ended before the window, and the last ones if they
// began after it.
std::span<const CallRef> CallsWithin(const Trace& trace, std::span<const CallRef> calls,
                                     Window window);

}  // namespace commreplay
