#pragma once

#include <vector>

#include "report/document.h"
#include "report/result.h"
#include "report/step/time_slice.h"

namespace commreplay {

// The charts of the whole step, beside those of the recording if the result holds it.
std::vector<Chart> StepCharts(const Result& result);

// The same in every chart.
Hue HueOf(TimeKind kind);

}  // namespace commreplay
