#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/calibration/measurement.h"
#include "sim/system.h"
#include "trace/base/notes.h"

namespace commreplay {

struct FittedParameter {
  std::string name;
  double base = 0;
  double value = 0;
  double relative_error = 0;  // One standard error, if the measurements' errors were independent.
};

struct Calibration {
  System system;
  std::vector<FittedParameter> fitted;
  std::vector<std::string> undetermined;  // These keep their base values.
  // The times predicted for each measurement.
  std::vector<double> before_us;
  std::vector<double> uncorrected_us;  // By the fitted parameters alone.
  std::vector<double> after_us;
  Notes notes;
};

// Fits the times, rates and shares of `base` to at least one measurement, and keeps what they miss
// as corrections. Its wiring stays.
Calibration Calibrate(const System& base, std::span<const Measurement> measurements);

// Only the fit, for a system that already comes near them, and far quicker.
System FitNearby(System system, std::span<const Measurement> measurements);

}  // namespace commreplay
