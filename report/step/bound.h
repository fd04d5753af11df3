#pragma once

#include <span>

#include "report/result.h"
#include "report/step/path.h"
#include "report/step/peers.h"

namespace commreplay {

// What the path is made of, how much of it slow ranks add, and so what the job is bound by.
results::CriticalPath SummarisePath(const PlayedPass& played, std::span<const PathSegment> path,
                                    const results::Breakdown& breakdown,
                                    PeerComparison& comparison);

}  // namespace commreplay
