#pragma once

#include "report/document.h"
#include "report/result.h"

namespace commreplay {

// The critical path in a lane of its own, and then each rank's host, compute, copies and calls.
// What a later version may have stored under other kinds is left out.
TimelineChart PlotOf(const results::StepTimeline& timeline);

}  // namespace commreplay
