#pragma once

#include "report/overview/summary.h"

namespace commreplay {

// Joins the summary's configurations into lines over the number of ranks. A line has one label, or
// else one system or back end, and never mixes quantities or workloads with different ops.
void AddScaling(Summary& summary);

}  // namespace commreplay
