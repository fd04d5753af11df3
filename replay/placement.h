#pragma once

#include <span>

#include "replay/job.h"
#include "trace/base/notes.h"
#include "trace/timings.h"

namespace commreplay {

// Called on all ranks. Gives rank 0's `environment` the hosts, and each rank's own. Containers may
// share a name; the second is then "name#2".
void DescribeHosts(Job& job, Environment& environment);

// Notes the ranks that the trace puts on one host and `places` on several. Ranks that were filled
// in or fitted have no recorded host.
void NoteSeparatedRanks(const Trace& trace, std::span<const RankPlace> places, Notes& notes);

}  // namespace commreplay
