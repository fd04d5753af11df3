#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/match/matched_trace.h"

namespace commreplay {

// Whether a launch may run while an earlier one of its rank, on another stream, is still waiting.
enum class Overtaking : bool { kNo, kYes };

struct OrderTrial {
  std::string deadlock;  // The cycle, a line for each wait. Empty if every call finishes.
  // With overtaking: each rank's calls in the order in which they ran. A launch overtakes only
  // when no rank can go on otherwise.
  std::vector<std::vector<int32_t>> calls_as_run;
};

// Runs the ranks as trace/launch.h describes them, without time. An operation waits only for the
// members that it has, so a deadlock among the recorded ranks is one in the whole job.
//
// A folded trace deadlocks just if the whole does, but its cycle may be none of the job's, and it
// takes no overtaking.
OrderTrial TryOrder(const MatchedTrace& matched, Overtaking overtaking);

}  // namespace commreplay
