#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "trace/match/matched_trace.h"

// Ranks may be recorded over different windows, which their steps or their times show.
namespace commreplay {

// From the lowest to the highest step in which a rank has a call, on any group.
struct StepWindow {
  int32_t first = std::numeric_limits<int32_t>::max();
  int32_t last = std::numeric_limits<int32_t>::min();

  [[nodiscard]] bool empty() const { return first > last; }

  friend bool operator==(StepWindow, StepWindow) = default;
};

// One rank's calls, which are to be joined by position with those of other ranks.
struct RankCalls {
  int32_t rank_index = 0;
  StepWindow window;
  std::span<const int32_t> calls;
  std::span<const int32_t> common = calls;  // The part in the steps that all of the ranks recorded.
};

// Sets each rank's `common`. Returns whether any call is left outside.
bool NarrowToCommonSteps(const Trace& trace, std::span<RankCalls> sides);

// Names two ranks that share no step. Empty if some step is common to all.
std::string DescribeUnsharedSteps(const Trace& trace, std::span<const RankCalls> sides);

// From a rank's first recorded start to its last recorded end. Without times it spans all time.
struct TimeWindow {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};
TimeWindow TimeWindowOf(const RankTrace& rank);

// One rank's calls, less the first ones if they ended before the window, and the last ones if they
// began after it.
std::span<const CallRef> CallsWithin(const Trace& trace, std::span<const CallRef> calls,
                                     TimeWindow window);

}  // namespace commreplay
