#pragma once

#include <span>

#include "sim/calibration/measurement.h"
#include "sim/corrections.h"

namespace commreplay {

// The factors that take a system without corrections to the measured times. Those of a run across
// another network are left out.
Corrections ResidualsOf(const System& system, std::span<const Measurement> measurements);

// Keeps each factor only as far as the next size or the next run of its kind confirms it, so that
// an outlier is not repeated, and only if it is more than noise. A whole run that is far off
// needs another run to confirm it.
Corrections Confirmed(const Corrections& residuals);

// Without the sizes whose factors follow, to half a percent, from those that stay.
Corrections Thinned(Corrections corrections);

}  // namespace commreplay
