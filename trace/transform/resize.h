#pragma once

#include "trace/fill/schedule.h"
#include "trace/transform/axis.h"

namespace commreplay {

// The trace of a schedule from PrepareToRun, with the axis at its new length.
Trace ResizeAxis(const Schedule& schedule, const GridAxis& axis);

}  // namespace commreplay
