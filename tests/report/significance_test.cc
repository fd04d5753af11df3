#include "report/compare/significance.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "report/compare/slow_runs.h"

namespace commreplay {
namespace {

RunTimes RunsOf(const std::vector<double>& times_us) {
  RunTimes runs;
  for (const double time_us : times_us)
    runs.push_back({static_cast<int32_t>(runs.size()), time_us});
  return runs;
}

// The verdicts on one table a side, whose sizes changed by these factors.
std::vector<Verdict> VerdictsOnTable(const std::vector<double>& factors) {
  std::vector<Contrast> cells;
  for (const double factor : factors) cells.push_back({RunsOf({100}), RunsOf({100 * factor})});
  std::vector<Verdict> verdicts;
  for (const Judgement& judgement : JudgeCells(cells, {})) verdicts.push_back(judgement.verdict);
  return verdicts;
}

TEST(Significance, OneRunASideRestsOnThePrior) {
  const Contrast contrast{RunsOf({100}), RunsOf({120})};
  const Judgement judgement = JudgeTotal(contrast, {});
  // Student's t with 6 degrees of freedom exceeds 3.1427 once in a hundred.
  const double margin = 3.1427 * 0.05 * std::sqrt(2.0);
  EXPECT_NEAR(judgement.change_low, 1.2 * std::exp(-margin) - 1, 1e-4);
  EXPECT_NEAR(*judgement.change_high, 1.2 * std::exp(margin) - 1, 1e-4);
  EXPECT_EQ(judgement.noise_basis, NoiseBasis::kPrior);
  EXPECT_EQ(judgement.verdict, Verdict::kInconclusive);
  EXPECT_EQ(JudgeTotal(contrast, {.assumed_noise = 0.01}).verdict, Verdict::kRegressed);
}

TEST(Significance, FourRunsASideNeedNoPrior) {
  const Judgement judgement =
      JudgeTotal({RunsOf({99, 101, 99, 101}), RunsOf({118.8, 121.2, 118.8, 121.2})}, {});
  const double margin = 3.1427 * 0.01 * std::sqrt(4.0 / 3) * std::sqrt(2.0 / 4);
  EXPECT_NEAR(judgement.change_low, 1.2 * std::exp(-margin) - 1, 1e-4);
  EXPECT_EQ(judgement.noise_basis, NoiseBasis::kRuns);
}

TEST(Significance, OneTableASideShowsASlowdownButNotALoneJump) {
  const auto regressed = [](const std::vector<double>& factors) {
    return std::ranges::count(VerdictsOnTable(factors), Verdict::kRegressed);
  };
  EXPECT_EQ(regressed({1.45}), 1);
  EXPECT_EQ(regressed(std::vector(11, 1.45)), 11);
  EXPECT_EQ(regressed({1.45, 1.45, 1, 1, 1, 1, 1, 1}), 2);
  EXPECT_EQ(regressed({1, 1, 1.6, 1, 1, 1, 1, 1}), 0);
  EXPECT_EQ(regressed({1, 1, 3, 1, 1, 1, 1, 1}), 1);
}

TEST(Significance, TheRunsItAsksForSettleAnInconclusiveChange) {
  const auto judged = [](int count) {
    const auto runs = [&](double mean_us) {
      std::vector<double> times_us;
      for (int run = 0; run < count; ++run) {
        times_us.push_back(mean_us * (run % 2 == 0 ? 0.95 : 1.05));
      }
      return RunsOf(times_us);
    };
    return JudgeTotal({runs(100), runs(110)}, {});
  };
  ASSERT_EQ(judged(2).verdict, Verdict::kInconclusive);
  EXPECT_LT(*judged(2).runs_needed, 12);
  EXPECT_EQ(judged(*judged(2).runs_needed).verdict, Verdict::kRegressed);
}

// A sweep of 12 sizes. bench/gate.py measures many more cases through the command itself.
struct NoisyCase {
  int baseline_runs = 5;
  int candidate_runs = 5;
  double drift = 0.05;
  double own_noise = 0.01;
  double slowdown = 1;
  int slowed_cells = 12;
};

bool GateFails(const NoisyCase& of, std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::vector<Contrast> cells(12);
  Contrast total;
  const auto measure = [&](RunTimes Contrast::*side, int runs, double slowdown) {
    for (int run = 0; run < runs; ++run) {
      const double drift = of.drift * normal(random);
      (total.*side).push_back({run});
      for (int cell = 0; cell < std::ssize(cells); ++cell) {
        const double time_us = std::exp(drift + of.own_noise * normal(random)) *
                               (cell < of.slowed_cells ? slowdown : 1);
        (cells[cell].*side).push_back({run, time_us});
        (total.*side).back().time_us += time_us;
      }
    }
  };
  measure(&Contrast::baseline, of.baseline_runs, 1);
  measure(&Contrast::candidate, of.candidate_runs, of.slowdown);
  const WeightedContrast whole{&total};
  return JudgeTotal(total, {}).verdict == Verdict::kRegressed ||
         std::ranges::count(JudgeCells(cells, {}), Verdict::kRegressed, &Judgement::verdict) > 0 ||
         !FindSlowRuns({&whole, 1}, kLeastSlowdownOfASlowRun, {}).empty();
}

double ShareThatFail(const NoisyCase& of) {
  constexpr int kTrials = 200;
  std::mt19937 random(1);
  double failures = 0;
  for (int trial = 0; trial < kTrials; ++trial) failures += GateFails(of, random) ? 1 : 0;
  return failures / kTrials;
}

TEST(GateOnNoise, RaisesAtMostFivePercentFalseAlarmsAtFivePercentDrift) {
  for (const auto& [before, after] : {std::pair{1, 1}, {2, 2}, {1, 5}, {8, 2}, {5, 5}}) {
    EXPECT_LE(ShareThatFail({before, after}), 0.05) << before << " against " << after;
  }
}

TEST(GateOnNoise, FindsWhatItPromises) {
  EXPECT_GE(ShareThatFail({1, 1, 0.05, 0.01, 1.45}), 0.95);
  EXPECT_GE(ShareThatFail({2, 2, 0.1, 0.01, 2}), 0.98);
  EXPECT_GE(ShareThatFail({5, 5, 0.021, 0.021, 1.15, 1}), 0.97);
}

}  // namespace
}  // namespace commreplay
