#pragma once

#include <span>

#include "proto/calibration.pb.h"
#include "sim/calibration/calibrate.h"

namespace commreplay {

// The parameters and predictions of a fit to `measurements`, in the form that report/ takes.
results::CalibrationReport FiguresOf(const Calibration& calibration, const System& base,
                                     std::span<const Measurement> measurements);

}  // namespace commreplay
