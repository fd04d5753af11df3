#include "sim/calibration/free_parameter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "trace/base/text.h"

namespace commreplay {

Unknown FreeParameter::AsUnknown() const {
  constexpr double kLeastFactor = 1e-6;
  return {range.spread, std::log(std::max(range.least / base, kLeastFactor)),
          std::log(range.most / base)};
}

void FreeParameter::Set(double exponent) const { *value = base * std::exp(exponent); }

void FreeParameter::SetRounded(double exponent) const {
  const double rounded = *ParseReal(fmt::format("{:.4g}", base * std::exp(exponent)));
  *value = std::clamp(rounded, range.least, range.most);
}

std::vector<FreeParameter> FreeParametersOf(System& system) {
  std::vector<FreeParameter> free_parameters;
  for (const ParameterTable& table : ParameterTables(system)) {
    for (const Parameter& parameter : table.parameters) {
      if (parameter.scope == Scope::kFact) continue;
      double* value = std::get<double*>(parameter.value);
      free_parameters.push_back(
          {FullName(table, parameter), value, *value, parameter.range, parameter.scope});
    }
  }
  return free_parameters;
}

}  // namespace commreplay
