#pragma once

#include <span>
#include <vector>

#include "sim/calibration/measurement.h"

namespace commreplay {

// How far the measurements reach, and how near the fitted system comes to them.
System::Calibrated WhatWasSeen(const System& system, std::span<const Measurement> measurements,
                               std::span<const double> predicted_us);

// The value below which that share of them lies, by linear interpolation. There is at least one.
double QuantileOf(std::vector<double> values, double share);

}  // namespace commreplay
