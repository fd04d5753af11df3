#pragma once

#include "sim/system.h"
#include "trace/generate/probe.h"

namespace commreplay {

// Gives each test the time that it should take on `system`, and the top of that time's range.
ProbePlan PriceProbe(ProbePlan plan, System system);

}  // namespace commreplay
