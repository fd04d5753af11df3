#include "sim/calibration/seen.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>

#include "sim/error_band.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// 0 if there are too few to say, since a fit follows those whatever they are.
double MedianError(const std::vector<double>& errors) {
  constexpr size_t kLeastPoints = 3;
  constexpr double kLeastError = 0.001;
  if (errors.size() < kLeastPoints) return 0;
  return std::clamp(std::round(1000 * QuantileOf(errors, 0.5)) / 1000, kLeastError, 10.0);
}

}  // namespace

System::Calibrated WhatWasSeen(const System& system, std::span<const Measurement> measurements,
                               std::span<const double> predicted_us) {
  System::Calibrated seen{
      .domains = 1, .gpus_used = system.node.gpus_used, .network = NetworkOf(system)};
  std::set<std::string> ops_within;
  std::set<std::string> ops_across;
  std::array<std::vector<double>, kSizeBands> within;
  std::array<std::vector<double>, kSizeBands> across;
  for (size_t index = 0; index < measurements.size(); ++index) {
    const Measurement& measurement = measurements[index];
    const Shape& shape = measurement.shape;
    const int32_t domains = CountDomains(system, shape);
    const bool is_own_fabric =
        shape.machine.fabric.value_or(seen.network.fabric) == seen.network.fabric;
    if (shape.ranks == 1 || (domains > 1 && !is_own_fabric)) continue;
    seen.domains = std::max(seen.domains, domains);
    (domains > 1 ? ops_across : ops_within).emplace(Name(shape.op));
    (domains > 1 ? across : within)
        .at(SizeBandOf(static_cast<double>(measurement.bytes)))
        .push_back(
            std::abs(std::log(std::max(predicted_us[index], kLeastTimeUs) / measurement.time_us)));
  }
  // A run across domains uses the links within them too, but not the other way round.
  const std::set<std::string>& ops = ops_across.empty() ? ops_within : ops_across;
  seen.ops = Join(std::vector(ops.begin(), ops.end()), ",");
  std::ranges::transform(within, seen.error_within.begin(), MedianError);
  std::ranges::transform(across, seen.error_across.begin(), MedianError);
  return seen;
}

double QuantileOf(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

}  // namespace commreplay
