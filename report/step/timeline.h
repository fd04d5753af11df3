#pragma once

#include <span>

#include "report/result.h"
#include "report/step/path.h"
#include "trace/compute/steps.h"

namespace commreplay {

// The step of median length or else the whole path, on the ranks that the path stays on longest and
// some others among `ranks`. Its size is bounded, whatever the job's. The path must not be empty.
results::StepTimeline TimelineOf(const PlayedPass& played, const Meetings& meetings,
                                 RankRange ranks, std::span<const StepTime> steps,
                                 std::span<const PathSegment> path);

}  // namespace commreplay
