#pragma once

#include <optional>
#include <string>

#include "trace/base/maybe.h"

namespace commreplay {

struct JobTime {
  double total_ns = 0;    // One pass on the slowest rank.
  Maybe<double> step_ns;  // The mean period of whole steps, if there are any.
};

// A paced dry run, and the same with every price at each end of its range.
struct JobTimeRange {
  JobTime expected;
  JobTime low;  // Without the unseen waits, too.
  JobTime high;
};

// What a dry run or a replay takes from the recording, which its report must say.
struct Assumptions {
  std::optional<JobTime> recorded;  // Paced: the job as it ran, before any what-if.
  std::string compute_gpu;          // Paced: whose speed the kernels have. May be empty.
  std::string recorded_on;          // The system that unseen waits are measured against, if any.
  // Shares of the recorded communication time that the run neither prices nor measures.
  double kept_share = 0;
  double unseen_wait_share = 0;
  // The dry run if the unseen waits were in truth a slow link, which the target does not have.
  std::optional<JobTime> without_unseen_waits;
  std::optional<JobTimeRange> range;
};

}  // namespace commreplay
