#pragma once

#include <string>
#include <vector>

#include "sim/calibration/robust_fit.h"
#include "sim/parameters.h"

namespace commreplay {

// A parameter that a fit multiplies by the exponential of an unknown.
struct FreeParameter {
  std::string name;
  double* value = nullptr;
  double base = 0;
  Range range;
  Scope scope = Scope::kLibrary;

  [[nodiscard]] Unknown AsUnknown() const;
  void Set(double exponent) const;
  // To four digits, as a file holds it.
  void SetRounded(double exponent) const;
};

// All that are no facts. They point into `system`.
std::vector<FreeParameter> FreeParametersOf(System& system);

}  // namespace commreplay
