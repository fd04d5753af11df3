#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/trace.h"

// When a rank's activities run. That follows from the graph and the times of its calls, so no run
// stores it, and recorded, simulated and replayed steps are all measured in one way.
namespace commreplay {

struct ActivityTime {
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  friend bool operator==(const ActivityTime&, const ActivityTime&) = default;
};

// By activity, for work that starts at `start_ns`. Calls take the times given, one for each, or
// else their recorded durations.
std::vector<ActivityTime> PlayWork(const WorkGraph& graph, int64_t start_ns,
                                   std::span<const CallTime> calls = {});

// By rank index: when its work starts in a pass. The earliest starts at 0, as does one without an
// origin.
std::vector<int64_t> WorkStartsNs(const Trace& trace);

}  // namespace commreplay
