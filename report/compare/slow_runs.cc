#include "report/compare/slow_runs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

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

double Fastest(std::span<const RunScore> runs) { return runs.front().log_slowdown; }

// The lower median, so that half of the runs may be slow.
double Usual(std::span<const RunScore> runs) { return runs[(runs.size() - 1) / 2].log_slowdown; }

// Two standard errors off, so that one stalled pass makes no slow run.
double Excess(const RunScore& run, double reference) {
  return run.log_slowdown - reference - 2 * run.error;
}

// The runs of both sides that have the same cells, the fastest first. Either may be empty.
struct Peers {
  std::vector<RunScore> baseline;
  std::vector<RunScore> candidate;
};

void AddScatter(std::span<const RunScore> runs, double reference, double most_excess,
                Scatter& scatter) {
  std::vector<double> logs;
  for (const RunScore& run : runs) {
    if (Excess(run, reference) <= most_excess) logs.push_back(run.log_slowdown);
  }
  if (logs.empty()) return;
  const auto degrees = static_cast<double>(logs.size() - 1);
  scatter.squares += std::pow(SampleStandardDeviation(logs), 2) * degrees;
  scatter.degrees += degrees;
}

// What the candidate's runs are held against.
struct Yardstick {
  Scatter scatter;
  std::vector<double> references;  // For each set of peers.
};

// Leaves out the candidate's runs that may be slow, and the baseline's beyond `baseline_excess`.
Yardstick YardstickOf(std::span<const Peers> sets, double candidate_excess,
                      double baseline_excess) {
  Yardstick yardstick;
  for (const auto& [baseline, candidate] : sets) {
    std::vector<double> times;
    for (const RunScore& run : baseline) {
      if (Excess(run, Usual(baseline)) <= baseline_excess)
        times.push_back(std::exp(run.log_slowdown));
    }
    double reference = times.empty() ? 0 : std::log(Mean(times));
    if (!baseline.empty())
      AddScatter(baseline, Usual(baseline), baseline_excess, yardstick.scatter);
    if (!candidate.empty()) reference = std::max(reference, Fastest(candidate));
    AddScatter(candidate, reference, candidate_excess, yardstick.scatter);
    yardstick.references.push_back(reference);
  }
  return yardstick;
}

// A time that each side reaches, and that is usual for at least one. No slow run can raise it.
double ReachedByBoth(const Peers& peers) {
  const auto& [baseline, candidate] = peers;
  if (baseline.empty()) return std::max(Fastest(candidate), 0.0);
  return std::min(std::max(Fastest(baseline), Usual(candidate)),
                  std::max(Usual(baseline), Fastest(candidate)));
}

std::vector<Peers> PeersOf(std::span<const WeightedContrast> cells) {
  std::map<Scores::key_type, Peers> by_cells;
  for (auto& [key, runs] : ScoresOf(cells, &Contrast::baseline)) {
    by_cells[key].baseline = std::move(runs);
  }
  for (auto& [key, runs] : ScoresOf(cells, &Contrast::candidate)) {
    by_cells[key].candidate = std::move(runs);
  }
  std::vector<Peers> sets;
  for (auto& [key, peers] : by_cells) {
    std::ranges::sort(peers.baseline, {}, &RunScore::log_slowdown);
    std::ranges::sort(peers.candidate, {}, &RunScore::log_slowdown);
    sets.push_back(std::move(peers));
  }
  return sets;
}

}  // namespace

std::vector<SlowRun> FindSlowRuns(std::span<const WeightedContrast> cells, double least_slowdown,
                                  const Criteria& criteria) {
  const std::vector<Peers> sets = PeersOf(cells);
  double candidate_runs = 0;
  double baseline_runs = 0;  // Behind a reference.
  for (const Peers& peers : sets) {
    candidate_runs += static_cast<double>(peers.candidate.size());
    baseline_runs = std::max(baseline_runs, static_cast<double>(peers.baseline.size()));
  }
  if (candidate_runs == 0) return {};
  const double least = std::log(std::max(least_slowdown, 1 + criteria.threshold));
  const auto margin_of = [&](const Yardstick& of) {
    const Noise noise = WithPrior(of.scatter, PriorOf(criteria).drift);
    const double tail = (1 - criteria.confidence) * kSlowRunsShare / candidate_runs;
    return std::max(least, StudentQuantile(noise.degrees, tail) *
                               std::sqrt(noise.variance * (1 + 1 / baseline_runs)));
  };
  // The baseline's own slow runs are no noise, once there are enough others to tell.
  const Yardstick quiet = YardstickOf(sets, least, least);
  const Yardstick yardstick =
      YardstickOf(sets, least,
                  quiet.scatter.degrees >= kEnoughDegrees ? margin_of(quiet)
                                                          : std::numeric_limits<double>::max());
  const double margin = margin_of(yardstick);
  const double beyond_any_noise = std::max(least, std::log(kDefaultMaxSlowdown));

  std::vector<SlowRun> slow;
  for (size_t set = 0; set < sets.size(); ++set) {
    for (const RunScore& run : sets[set].candidate) {
      if (Excess(run, yardstick.references[set]) > margin ||
          Excess(run, ReachedByBoth(sets[set])) > beyond_any_noise) {
        const double usual = sets[set].baseline.empty() ? 0 : Usual(sets[set].baseline);
        slow.push_back(
            {run.run, std::exp(run.log_slowdown - std::min(usual, ReachedByBoth(sets[set])))});
      }
    }
  }
  std::ranges::sort(slow, [](const SlowRun& a, const SlowRun& b) {
    return std::pair(-a.slowdown, a.run) < std::pair(-b.slowdown, b.run);
  });
  return slow;
}

}  // namespace commreplay
