#include "sim/calibration/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/calibration/robust_fit.h"
#include "sim/parameters.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// More would only make the fit slower: it has some fifty unknowns.
constexpr size_t kMostFitted = 2000;
// The built-in links reach about 80% of their wires' rate.
constexpr double kImplausibleLinkGain = 1.25;

// A parameter that the fit multiplies by the exponential of an unknown.
struct FreeParameter {
  std::string name;
  double* value = nullptr;
  double base = 0;
  Range range;
};

// No factor can move a parameter that the user has set to zero.
std::vector<FreeParameter> FreeParametersOf(System& system, bool hold_link_rate,
                                            std::vector<std::string>& held) {
  std::vector<FreeParameter> free_parameters;
  for (const ParameterTable& table : ParameterTables(system)) {
    for (const Parameter& parameter : table.parameters) {
      if (parameter.range.spread == 0) continue;
      double* value = std::get<double*>(parameter.value);
      if (*value == 0 || (hold_link_rate && value == &system.link.gb_per_s)) {
        held.push_back(FullName(table, parameter));
      } else {
        free_parameters.push_back({FullName(table, parameter), value, *value, parameter.range});
      }
    }
  }
  return free_parameters;
}

// An even sample over shapes and sizes, in an order that does not depend on the input's.
std::vector<Measurement> Sample(std::span<const Measurement> measurements) {
  std::vector<Measurement> sorted(measurements.begin(), measurements.end());
  std::ranges::sort(sorted, {}, [](const Measurement& measurement) {
    return std::tie(measurement.shape, measurement.bytes, measurement.time_us);
  });
  std::vector<Measurement> sample(std::min(sorted.size(), kMostFitted));
  for (size_t index = 0; index < sample.size(); ++index) {
    sample[index] = sorted[index * sorted.size() / sample.size()];
  }
  return sample;
}

std::vector<double> TimesUs(std::span<const Cost> costs) {
  std::vector<double> times_us(costs.size());
  std::ranges::transform(costs, times_us.begin(), &Cost::time_us);
  return times_us;
}

std::vector<Estimate> FitParameters(const System& system,
                                    std::span<const FreeParameter> free_parameters,
                                    std::span<const Measurement> measurements) {
  constexpr double kLeastFactor = 1e-6;
  std::vector<Unknown> unknowns;
  for (const FreeParameter& parameter : free_parameters) {
    unknowns.push_back({parameter.range.spread,
                        std::log(std::max(parameter.range.least / parameter.base, kLeastFactor)),
                        std::log(parameter.range.most / parameter.base)});
  }
  const Predictor predictor(system, measurements);
  return RobustFit(unknowns, [&](std::span<const double> exponents) {
    for (size_t index = 0; index < free_parameters.size(); ++index) {
      *free_parameters[index].value = free_parameters[index].base * std::exp(exponents[index]);
    }
    std::vector<double> residuals = TimesUs(predictor.Costs(system));
    for (size_t index = 0; index < residuals.size(); ++index) {
      residuals[index] =
          std::log(std::max(residuals[index], kLeastTimeUs) / measurements[index].time_us);
    }
    return residuals;
  });
}

double ToFourDigits(double number) { return *ParseReal(fmt::format("{:.4g}", number)); }

// No parameter can explain a time that is shorter than the NICs' line rate allows.
int64_t CountFasterThanTheNics(System system, const Predictor& predictor,
                               std::span<const Measurement> measurements) {
  for (System::FabricTraits& fabric : system.fabrics) fabric.nic_share = 1;
  const std::vector<Cost> costs = predictor.Costs(system);
  int64_t count = 0;
  for (size_t index = 0; index < costs.size(); ++index) {
    count += measurements[index].time_us < costs[index].busy_us[kNic];
  }
  return count;
}

}  // namespace

Calibration Calibrate(const System& base, std::span<const Measurement> measurements) {
  Calibration calibration{.system = base};
  // Across domains, slow GPU links and a slow network look alike.
  const bool hold_link_rate =
      std::ranges::none_of(measurements, [&](const Measurement& measurement) {
        return measurement.shape.ranks > 1 && !LeavesDomain(base, measurement.shape);
      });
  const std::vector<FreeParameter> free_parameters =
      FreeParametersOf(calibration.system, hold_link_rate, calibration.undetermined);
  const std::vector<Measurement> sample = Sample(measurements);
  const std::vector<Estimate> estimates =
      FitParameters(calibration.system, free_parameters, sample);
  for (size_t index = 0; index < free_parameters.size(); ++index) {
    const auto& [name, value, base_value, range] = free_parameters[index];
    const Estimate& estimate = estimates[index];
    if (estimate.determined) {
      *value =
          std::clamp(ToFourDigits(base_value * std::exp(estimate.value)), range.least, range.most);
      calibration.fitted.push_back({name, base_value, *value, estimate.standard_error});
    } else {
      *value = base_value;
      calibration.undetermined.push_back(name);
    }
  }

  const Predictor predictor(base, measurements);
  calibration.before_us = TimesUs(predictor.Costs(base));
  calibration.after_us = TimesUs(predictor.Costs(calibration.system));
  calibration.notes.Add(
      NoteId::kMeasurementsSampled,
      fmt::format("Measurements beyond an even sample of {} count only in the errors.",
                  FormatCount(kMostFitted)),
      std::ssize(measurements) - std::ssize(sample));
  calibration.notes.Add(NoteId::kFasterThanLineRate,
                        "Measurements are faster than the NICs' line rate allows; check "
                        "--nics-per-node, --nic-gbps and --gpus-per-node.",
                        CountFasterThanTheNics(calibration.system, predictor, measurements));
  if (hold_link_rate) {
    calibration.notes.Add(
        NoteId::kNoMeasurementWithinNode,
        "No measurement stays within one node or NVLink domain, so the fit cannot tell slow GPU "
        "links from a slow network. Add one before you predict another number of nodes.");
  }
  if (calibration.system.link.gb_per_s > kImplausibleLinkGain * base.link.gb_per_s) {
    calibration.notes.Add(
        NoteId::kImplausibleLinkRate,
        fmt::format("The GPU links were fitted at {:.1f} times the rate of {}'s; check the base "
                    "system, the op and the units.",
                    calibration.system.link.gb_per_s / base.link.gb_per_s, base.name));
  }
  return calibration;
}

}  // namespace commreplay
