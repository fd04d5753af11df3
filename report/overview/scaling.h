#pragma once

#include <string>

#include "report/overview/overview.h"

namespace commreplay {

// Joins the overview's configurations into lines over the number of ranks. A line has one label, or
// else one system or back end, and never mixes quantities or workloads with different ops.
void AddScaling(Overview& overview);

// "time of a pass" or "time per rank".
std::string ScalingMetric(const Overview& overview);

}  // namespace commreplay
