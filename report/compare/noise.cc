#include "report/compare/noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/statistics.h"

namespace commreplay {
namespace {

// How far each time moves the logarithm of the mean: the jackknife's pseudo-values, centred. Small
// noise gives each time's relative deviation. A mean that rests on one stall gets a deviation so
// large that the stall alone is never significant.
std::vector<double> DeviationsOf(std::span<const double> times_us) {
  if (times_us.size() < 2) return std::vector<double>(times_us.size());
  const double sum_us = std::accumulate(times_us.begin(), times_us.end(), 0.0);
  const double least_us = *std::ranges::min_element(times_us);
  const auto others = static_cast<double>(times_us.size() - 1);
  std::vector<double> deviations;
  deviations.reserve(times_us.size());
  for (const double time_us : times_us) {
    // Beside a huge time, rounding can lose all the others.
    deviations.push_back(-others * std::log(std::max(sum_us - time_us, least_us) / sum_us));
  }
  const double centre = Mean(deviations);
  for (double& deviation : deviations) deviation -= centre;
  return deviations;
}

// The baseline's runs, then the candidate's.
std::vector<double> DeviationsOf(const Contrast& contrast) {
  std::vector<double> deviations;
  for (const RunTimes* side : {&contrast.baseline, &contrast.candidate}) {
    std::vector<double> times_us;
    for (const RunTime& time : *side) times_us.push_back(time.time_us);
    for (const double deviation : DeviationsOf(times_us)) deviations.push_back(deviation);
  }
  return deviations;
}

double SumOfSquares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

// What many estimates of a variance, each with so many degrees of freedom, say of the usual one.
// Their median ignores the odd wild cell, and is worth about half of their degrees of freedom.
Scatter UsualScatter(const std::vector<double>& variances, double degrees_each) {
  // The median of chi-squared over its mean, by Wilson and Hilferty's approximation.
  const double median_over_mean = std::pow(1 - 2 / (9 * degrees_each), 3);
  const double degrees = degrees_each * static_cast<double>(variances.size()) / 2;
  return {Median(variances) / median_over_mean * degrees, degrees};
}

// With one run a side, noise shows only in how neighbouring sizes disagree about the change.
Scatter ScatterBetweenSizes(std::span<const Contrast* const> cells) {
  constexpr size_t kLeastPairs = 5;  // One changed size is in two pairs, and must be outvoted.
  std::vector<double> variances;
  for (size_t index = 1; index < cells.size(); ++index) {
    if (cells[index]->sweep != cells[index - 1]->sweep) continue;
    variances.push_back(std::pow(LogRatio(*cells[index]) - LogRatio(*cells[index - 1]), 2) / 4);
  }
  return variances.size() < kLeastPairs ? Scatter() : UsualScatter(variances, 1);
}

}  // namespace

double MeanUs(const RunTimes& times) {
  double sum_us = 0;
  for (const RunTime& time : times) sum_us += time.time_us;
  return sum_us / static_cast<double>(times.size());
}

double LogRatio(const Contrast& contrast) {
  return std::log(MeanUs(contrast.candidate) / MeanUs(contrast.baseline));
}

double ErrorOfLogMean(std::span<const double> times_us) {
  const auto count = static_cast<double>(times_us.size());
  return std::sqrt(SumOfSquares(DeviationsOf(times_us)) / (count - 1) / count);
}

Noise WithPrior(Scatter scatter, double prior_deviation) {
  const double degrees = std::max(scatter.degrees, kEnoughDegrees);
  const double prior_squares = (degrees - scatter.degrees) * prior_deviation * prior_deviation;
  return {(scatter.squares + prior_squares) / degrees, degrees};
}

Scatter ScatterOf(const Contrast& contrast) {
  const std::vector<double> deviations = DeviationsOf(contrast);
  return {SumOfSquares(deviations), static_cast<double>(deviations.size() - 2)};
}

SharedNoise ShareNoise(std::span<const Contrast* const> cells, const Prior& prior) {
  std::vector<std::vector<double>> by_cell;
  for (const Contrast* cell : cells) by_cell.push_back(DeviationsOf(*cell));
  const size_t runs = by_cell.front().size();
  const auto degrees = static_cast<double>(runs - 2);

  std::vector<double> drifts;
  for (size_t run = 0; run < runs; ++run) {
    std::vector<double> of_run;
    for (const std::vector<double>& deviations : by_cell) of_run.push_back(deviations[run]);
    drifts.push_back(Percentile(of_run, 50));
    for (std::vector<double>& deviations : by_cell) deviations[run] -= drifts.back();
  }
  std::vector<double> variances;
  for (const std::vector<double>& deviations : by_cell) {
    variances.push_back(SumOfSquares(deviations) / std::max(degrees, 1.0));
  }
  const Noise usual = WithPrior(
      degrees > 0 ? UsualScatter(variances, degrees) : ScatterBetweenSizes(cells), prior.own);

  SharedNoise noise{.drift = WithPrior({SumOfSquares(drifts), degrees}, prior.drift)};
  for (const double variance : variances) {
    // A cell may look quiet by chance, but one that looks noisy is taken at its word.
    const double blend =
        (kEnoughDegrees * usual.variance + degrees * variance) / (kEnoughDegrees + degrees);
    noise.own.push_back({std::max(variance, blend), kEnoughDegrees + degrees});
  }
  return noise;
}

}  // namespace commreplay
