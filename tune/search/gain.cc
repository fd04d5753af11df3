#include "tune/search/gain.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "report/compare/significance.h"
#include "report/statistics.h"

namespace commreplay::tune {
namespace {

constexpr size_t kRoundsThatOutweighLuck = 12;

double ShareSaved(double log_ratio) { return -std::expm1(std::min(log_ratio, 100.0)); }

}  // namespace

// Ratios within a round cancel the machine's drift. A disturbed run spoils one ratio, so the
// interval is Tukey and McLaughlin's, of a mean without the highest and lowest fifth.
Gain GainOf(std::span<const double> candidate_us, std::span<const double> reference_us,
            double tail) {
  std::vector<double> log_ratios(std::min(candidate_us.size(), reference_us.size()));
  for (size_t round = 0; round < log_ratios.size(); ++round) {
    log_ratios[round] = std::log(candidate_us[round] / reference_us[round]);
  }
  std::ranges::sort(log_ratios);
  const size_t trimmed = (log_ratios.size() - 1) / 5;
  const std::span<const double> middle =
      std::span(log_ratios).subspan(trimmed, log_ratios.size() - 2 * trimmed);
  const double centre = Mean(middle);

  for (double& ratio : log_ratios) ratio = std::clamp(ratio, middle.front(), middle.back());
  const auto all = static_cast<double>(log_ratios.size());
  const auto kept = static_cast<double>(middle.size());
  const double error =
      SampleStandardDeviation(log_ratios) * std::sqrt((all - 1) / (kept * (kept - 1)));
  const double reach = StudentQuantile(kept - 1, tail) * error;
  return {ShareSaved(centre), ShareSaved(centre + reach), ShareSaved(centre - reach)};
}

bool MayBeUnlucky(std::span<const double> candidate_us, std::span<const double> reference_us,
                  double margin) {
  return candidate_us.size() < kRoundsThatOutweighLuck &&
         std::ranges::min(candidate_us) < (1 - margin) * std::ranges::min(reference_us);
}

bool ShowsPromise(std::span<const double> candidate_us, std::span<const double> reference_us,
                  double threshold) {
  constexpr double kTail = 0.25;
  constexpr double kLargeGain = 0.3;
  const Gain gain = GainOf(candidate_us, reference_us, kTail);
  return (gain.low > 0 && gain.estimate >= threshold) ||
         MayBeUnlucky(candidate_us, reference_us, std::max(threshold, kLargeGain));
}

double UndisturbedUs(std::span<const double> times_us) {
  std::vector<double> logs;
  for (const double time_us : times_us) logs.push_back(std::log(time_us));
  std::ranges::sort(logs);
  return std::exp(Mean(std::span(logs).first((logs.size() + 1) / 2)));
}

}  // namespace commreplay::tune
