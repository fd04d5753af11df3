#include "report/compare/slow_runs.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "report/reruns.h"
#include "report/statistics.h"

namespace commreplay {
namespace {

// Of the chance of a false alarm, the share that all runs together get.
constexpr double kSlowRunsShare = 0.1;

struct RunScore {
  int32_t run = 0;
  double log_slowdown = 0;  // Against the baseline's mean in the same cells.
  double error = 0;         // From the run's own passes.
};

// By the cells that the runs have, since each op may have files of its own.
using Scores = std::map<std::vector<const Contrast*>, std::vector<RunScore>>;

Scores ScoresOf(std::span<const WeightedContrast> cells, RunTimes Contrast::*side) {
  struct Sums {
    std::vector<const Contrast*> cells;
    double time_us = 0;
    double baseline_us = 0;
    double variance_us2 = 0;
  };
  std::map<int32_t, Sums> by_run;
  for (const auto& [contrast, weight] : cells) {
    if (contrast->exact) continue;
    const double baseline_us = weight * MeanUs(contrast->baseline);
    for (const RunTime& time : contrast->*side) {
      Sums& sums = by_run[time.run];
      sums.cells.push_back(contrast);
      sums.time_us += weight * time.time_us;
      sums.baseline_us += baseline_us;
      sums.variance_us2 += std::pow(weight * time.time_us * time.error.value_or(0), 2);
    }
  }
  Scores scores;
  for (const auto& [run, sums] : by_run) {
    scores[sums.cells].push_back({run, std::log(sums.time_us / sums.baseline_us),
                                  std::sqrt(sums.variance_us2) / sums.time_us});
  }
  return scores;
}

void AddScatter(const std::vector<RunScore>& runs, Scatter& scatter) {
  std::vector<double> logs;
  logs.reserve(runs.size());
  for (const RunScore& run : runs) logs.push_back(run.log_slowdown);
  const auto degrees = static_cast<double>(logs.size() - 1);
  scatter.squares += std::pow(SampleStandardDeviation(logs), 2) * degrees;
  scatter.degrees += degrees;
}

}  // namespace

std::vector<SlowRun> FindSlowRuns(std::span<const WeightedContrast> cells, double least_slowdown,
                                  const Criteria& criteria) {
  struct Suspect {
    SlowRun slow;
    double excess = 0;
  };
  std::vector<Suspect> suspects;
  Scatter scatter;  // Of the runs that are not suspects.
  double candidate_runs = 0;
  double slowest_of_baseline = 0;
  for (const auto& [key, runs] : ScoresOf(cells, &Contrast::baseline)) {
    AddScatter(runs, scatter);
    for (const RunScore& run : runs) {
      slowest_of_baseline = std::max(slowest_of_baseline, run.log_slowdown);
    }
  }
  for (const auto& [key, runs] : ScoresOf(cells, &Contrast::candidate)) {
    const double fastest = std::ranges::min(runs, {}, &RunScore::log_slowdown).log_slowdown;
    std::vector<RunScore> others;
    for (const RunScore& run : runs) {
      // Two standard errors off, so that one stalled pass makes no slow run.
      const double excess = run.log_slowdown - std::max(fastest, 0.0) - 2 * run.error;
      if (excess > std::log(std::max(least_slowdown, 1 + criteria.threshold))) {
        suspects.push_back({{run.run, std::exp(run.log_slowdown)}, excess});
      } else {
        others.push_back(run);
      }
    }
    AddScatter(others, scatter);
    candidate_runs += static_cast<double>(runs.size());
  }
  if (suspects.empty()) return {};

  const Noise noise = WithPrior(scatter, PriorOf(criteria).drift);
  const double tail = (1 - criteria.confidence) * kSlowRunsShare / candidate_runs;
  // One bad run of the baseline widens the noise a lot, but excuses only its like.
  const double margin =
      std::min(StudentQuantile(noise.degrees, tail) * std::sqrt(noise.variance),
               std::max(std::log(kDefaultMaxSlowdown),
                        slowest_of_baseline + std::log(kLeastSlowdownOfASlowRun)));
  std::vector<SlowRun> slow;
  for (const Suspect& suspect : suspects) {
    if (suspect.excess > margin) slow.push_back(suspect.slow);
  }
  std::ranges::stable_sort(slow, std::greater(), &SlowRun::slowdown);
  return slow;
}

}  // namespace commreplay
