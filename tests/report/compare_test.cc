#include "report/compare/compare.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "report/compare/document.h"
#include "report/compare/junit.h"
#include "report/render/render.h"
#include "tests/report/made_results.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

LoadedResults Only(LoadedResult run) { return {{std::move(run)}}; }

LoadedResults Simulated(const std::vector<double>& latencies_us) {
  LoadedResult run = MadeRun(latencies_us);
  run.result.set_source("simulated");
  return Only(run);
}

std::string MarkdownOf(const Comparison& comparison) {
  return Render(DocumentOf(comparison), DocumentFormat::kMarkdown);
}

TEST(Compare, SimulatedTimesAreJudgedByTheThresholdAlone) {
  const Comparison comparison = Compare(Simulated({100, 100, 100}), Simulated({90, 105, 106}));
  ASSERT_EQ(comparison.cells_size(), 3);
  EXPECT_EQ(comparison.cells(0).verdict(), "regressed");
  EXPECT_EQ(comparison.cells(1).verdict(), "unchanged");
  EXPECT_EQ(comparison.cells(2).verdict(), "improved");
  EXPECT_NEAR(comparison.overall().change(), 1.0 / 300, 1e-12);
  EXPECT_EQ(comparison.verdict(), "regressed");
  EXPECT_EQ(Compare(Simulated({100}), Simulated({106}), {{.threshold = 0.1}}).verdict(),
            "unchanged");
}

TEST(Compare, RanksCellsByTheTimeTheyAddNotByTheirChange) {
  LoadedResults baseline = Simulated({10, 100, 1000});
  CellOf(baseline.results[0], 1).set_time_per_rank_us(50 * 100);
  const Comparison comparison = Compare(baseline, Simulated({30, 110, 1100}));
  EXPECT_EQ(comparison.cells(0).bytes(), 2048);
  EXPECT_NEAR(comparison.cells(0).added_us(), 500, 1e-9);
  EXPECT_EQ(comparison.cells(1).bytes(), 3072);
  EXPECT_NEAR(comparison.overall().added_us(), 500 + 100 + 20, 1e-9);
}

TEST(Compare, TheIntervalIsStudentsOnLogarithmsWidenedForTheFamily) {
  const auto around = [](double us) {
    return MadeRuns({us / std::exp(0.01), us, us * std::exp(0.01)});
  };
  const Change cell = Compare(around(100), around(120)).cells(0);
  // One cell and the total: the t quantile of 1 - 0.025 / 2 with 4 degrees of freedom.
  const double margin = 3.4954 * 0.01 * std::sqrt(2.0 / 3);
  EXPECT_NEAR(cell.change(), 0.2, 1e-12);
  EXPECT_NEAR(cell.change_low(), 1.2 * std::exp(-margin) - 1, 1e-5);
  EXPECT_NEAR(cell.change_high(), 1.2 * std::exp(margin) - 1, 1e-5);
  EXPECT_EQ(cell.noise_basis(), "runs");
}

TEST(Compare, TheRunsItAsksForSettleAnInconclusiveCell) {
  const auto runs = [](double us, int count) {
    std::vector<double> times_us;
    for (int run = 0; run < count; ++run) times_us.push_back(us * (run % 2 == 0 ? 0.95 : 1.05));
    return MadeRuns(times_us);
  };
  const Comparison few = Compare(runs(100, 2), runs(110, 2));
  ASSERT_EQ(few.verdict(), "inconclusive");
  EXPECT_FALSE(Fails(few, FailOn::kRegressed));
  EXPECT_TRUE(Fails(few, FailOn::kInconclusive));
  const int needed = few.cells(0).runs_needed();
  EXPECT_LT(needed, 12);
  EXPECT_EQ(Compare(runs(100, needed), runs(110, needed)).verdict(), "regressed");
}

TEST(Compare, ALoneMeasurementGivesNoVerdictUnlessTheNoiseIsAssumed) {
  const Comparison unknown = Compare(MadeRuns({100}), MadeRuns({150}));
  EXPECT_EQ(unknown.verdict(), "inconclusive");
  EXPECT_FALSE(unknown.cells(0).has_change_low());
  EXPECT_TRUE(Mentions(MarkdownOf(unknown), {"assume-noise"}));
  EXPECT_EQ(Compare(MadeRuns({100}), MadeRuns({150}), {{.assumed_noise = 0.03}}).verdict(),
            "regressed");
}

TEST(Compare, LoneMeasurementsShowAGrossChangeInSeveralSizesButNotASpike) {
  const LoadedResults baseline = Only(MadeRun({10, 10, 10, 10, 10}));
  const LoadedResults slow = Only(MadeRun({10, 20, 20, 20, 11}));
  const Comparison comparison = Compare(baseline, slow);
  EXPECT_TRUE(Fails(comparison, FailOn::kRegressed));
  EXPECT_EQ(comparison.overall().verdict(), "regressed");
  EXPECT_EQ(comparison.cells(2).verdict(), "regressed");
  EXPECT_EQ(comparison.cells(3).verdict(), "inconclusive");
  EXPECT_EQ(Compare(slow, baseline).verdict(), "improved");
  EXPECT_EQ(Compare(baseline, slow, {{.threshold = 2}}).verdict(), "inconclusive");
  EXPECT_EQ(Compare(baseline, Only(MadeRun({90, 90, 10, 90, 5}))).verdict(), "inconclusive");
}

TEST(Compare, FallsBackOnPassesWithAWarning) {
  const auto with_passes = [](double us) {
    LoadedResult run = MadeRun({us});
    for (const double factor : {0.99, 1.0, 1.01}) CellOf(run).add_pass_latency_p50_us(us * factor);
    return Only(run);
  };
  const Comparison comparison = Compare(with_passes(100), with_passes(130));
  EXPECT_EQ(comparison.verdict(), "regressed");
  EXPECT_EQ(comparison.cells(0).noise_basis(), "passes");
  EXPECT_TRUE(Mentions(comparison.warnings(0), {"passes"}));
}

TEST(Compare, DropsSlowRerunsWithinASideAndNeverAcrossSides) {
  const Comparison comparison = Compare(MadeRuns({100, 101, 201}), MadeRuns({500, 501, 502}));
  ASSERT_EQ(comparison.baseline().slow_runs_size(), 1);
  EXPECT_EQ(comparison.baseline().slow_runs(0).path(), "run2");
  EXPECT_EQ(comparison.candidate().runs_size(), 3);
  EXPECT_EQ(comparison.verdict(), "regressed");
  EXPECT_EQ(Compare(MadeRuns({100, 200}), MadeRuns({100, 101})).baseline().runs_size(), 2);
}

TEST(Compare, ACandidateThatIsOftenSlowHasRegressed) {
  const LoadedResults steady = MadeRuns({100, 101, 99, 102, 98});
  const Comparison comparison = Compare(steady, MadeRuns({100, 300, 303, 297, 300}));
  EXPECT_EQ(comparison.candidate().runs_size(), 5);
  EXPECT_NEAR(comparison.overall().change(), std::pow(3, 0.8) - 1, 1e-3);
  EXPECT_EQ(comparison.overall().verdict(), "regressed");
  EXPECT_TRUE(Fails(comparison, FailOn::kRegressed));
  EXPECT_TRUE(Mentions(comparison.warnings(0), {"4 slow runs", "run1"}));
  EXPECT_EQ(Compare(steady, MadeRuns({100, 101, 300, 301})).verdict(), "regressed");

  const Comparison too_few = Compare(steady, MadeRuns({100, 300, 301}));
  EXPECT_EQ(too_few.candidate().runs_size(), 3);
  EXPECT_EQ(too_few.verdict(), "inconclusive");
}

TEST(Compare, SlowRunsThatTheMachineExplainsAreNoRegression) {
  const LoadedResults steady = MadeRuns({100, 101, 99, 102, 98});
  const Comparison seldom = Compare(steady, MadeRuns({100, 101, 99, 300, 301}));
  EXPECT_EQ(seldom.candidate().slow_runs_size(), 2);
  EXPECT_FALSE(Fails(seldom, FailOn::kRegressed));

  const Comparison both =
      Compare(MadeRuns({100, 101, 99, 300, 301}), MadeRuns({100, 101, 300, 301, 302}));
  EXPECT_EQ(both.candidate().slow_runs_size(), 3);
  EXPECT_FALSE(Fails(both, FailOn::kRegressed));

  EXPECT_FALSE(Fails(Compare(steady, MadeRuns({40, 100, 101, 99, 100})), FailOn::kRegressed));
}

TEST(Compare, ARunOfAnotherConfigurationIsNoSlowRerun) {
  LoadedResults baseline = MadeRuns({100, 300});
  baseline.results[0].result.mutable_environment()->set_topology("1x8");
  baseline.results[1].result.mutable_environment()->set_topology("2x4");
  const Comparison comparison = Compare(baseline, MadeRuns({100, 101}));
  EXPECT_EQ(comparison.baseline().slow_runs_size(), 0);
  EXPECT_TRUE(Mentions(comparison.warnings(0), {"baseline", "topology (1x8, 2x4)"}));
}

TEST(Compare, WarnsOfCopies) {
  EXPECT_TRUE(Mentions(Compare(MadeRuns({100, 100}), MadeRuns({100, 101})).warnings(0),
                       {"run0 and run1", "copy"}));
}

TEST(Compare, RunsDoNotDifferFromThemselves) {
  const Comparison comparison = Compare(MadeRuns({100, 130}), MadeRuns({100, 130}));
  EXPECT_EQ(comparison.verdict(), "unchanged");
  EXPECT_TRUE(Mentions(comparison.warnings(0), {"same runs"}));
}

TEST(Compare, RefusesDifferentQuantitiesUnlessForced) {
  LoadedResults baseline = MadeRuns({100});
  baseline.results[0].result.set_expert_basis("per-assignment");
  const std::vector<std::pair<std::string, void (*)(Result&)>> changes = {
      {"drained", [](Result& result) { result.set_mode("drained"); }},
      {"host", [](Result& result) { result.set_clock("host"); }},
      {"deduplicated", [](Result& result) { result.set_expert_basis("rank-deduplicated"); }},
      {"rank 3", [](Result& result) { result.set_rank(3); }}};
  for (const auto& [word, change] : changes) {
    LoadedResults candidate = baseline;
    change(candidate.results[0].result);
    EXPECT_TRUE(Mentions(ErrorOf([&] { Compare(baseline, candidate); }), {word, "--force"}));
    EXPECT_TRUE(Mentions(Compare(baseline, candidate, {.force = true}).warnings(0), {word}));
  }
}

TEST(Compare, ListsWhatDiffersAndWhatOnlyOneSideHas) {
  LoadedResults candidate = Simulated({100, 100});
  (*candidate.results[0].result.mutable_environment()->mutable_settings())["NCCL_ALGO"] = "Tree";
  CellOf(candidate.results[0], 1).set_group_stride(8);
  const Comparison comparison = Compare(Simulated({100, 100}), candidate);
  EXPECT_EQ(comparison.cells_size(), 1);
  EXPECT_EQ(comparison.unmatched_cells_size(), 2);
  ASSERT_EQ(comparison.differences_size(), 1);
  EXPECT_EQ(comparison.differences(0).name(), "NCCL_ALGO");

  CellOf(candidate.results[0]).set_dtype("bfloat16");
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         Compare(Simulated({100, 100}), candidate);
                       }),
                       {"no cell in common", "float32", "bfloat16"}));
}

TEST(Compare, MatchedCellsDoNotVouchForMuchUnmatchedTime) {
  const LoadedResults whole = Simulated({100, 900});
  const Comparison cut = Compare(whole, Simulated({100}));
  EXPECT_DOUBLE_EQ(cut.baseline().compared_share(), 0.1);
  EXPECT_DOUBLE_EQ(cut.candidate().compared_share(), 1);
  EXPECT_EQ(cut.overall().verdict(), "inconclusive");
  EXPECT_EQ(cut.verdict(), "inconclusive");
  EXPECT_FALSE(Fails(cut, FailOn::kRegressed));
  EXPECT_TRUE(Fails(cut, FailOn::kInconclusive));
  EXPECT_TRUE(Mentions(DocumentOf(cut).headlines.front().text, {"10.0% of the baseline's"}));
  EXPECT_TRUE(Mentions(JunitOf(cut, FailOn::kInconclusive), {R"(failures="1")"}));

  EXPECT_EQ(Compare(Simulated({100}), whole).verdict(), "inconclusive");
  EXPECT_EQ(Compare(whole, Simulated({50})).verdict(), "inconclusive");
  EXPECT_EQ(Compare(whole, Simulated({200})).overall().verdict(), "regressed");
  const Comparison prediction = Compare(MadeRuns({100}), whole);
  EXPECT_EQ(prediction.verdict(), "inconclusive");
  EXPECT_TRUE(Mentions(DocumentOf(prediction).headlines.front().text, {"10.0% of the candidate"}));
}

TEST(Compare, ALittleUnmatchedTimeLeavesTheVerdict) {
  EXPECT_EQ(Compare(Simulated({100}), Simulated({100, 3})).verdict(), "unchanged");
  EXPECT_TRUE(Compare(Simulated({100}), Simulated({100, 3}), {{.threshold = 0.01}}).partial());
  EXPECT_FALSE(Compare(Simulated({0.1, 0.7}), Simulated({0.1, 0.7}), {{.threshold = 0}}).partial());
}

TEST(Compare, ShowsWholeTimesWhereTheTrafficDiffers) {
  const auto with_calls = [](int calls) {
    LoadedResults loaded = Simulated({100});
    CellOf(loaded.results[0]).set_time_per_rank_us(100.0 * calls);
    loaded.results[0].result.set_fingerprint(std::to_string(calls));
    loaded.results[0].result.set_total_time_us(100.0 * calls + 200);
    return loaded;
  };
  const Comparison comparison = Compare(with_calls(2), with_calls(4));
  EXPECT_FALSE(comparison.has_pass_time());
  EXPECT_EQ(comparison.candidate().time_per_rank_us(), 400);
  EXPECT_EQ(comparison.candidate().total_time_us(), 600);
  EXPECT_TRUE(Mentions(MarkdownOf(comparison), {"Not judged", "+100.0%", "+50.0%"}));
}

TEST(Compare, AFailedCandidateStopsTheGateAndAFailedBaselineDoesNot) {
  LoadedResults failed = MadeRuns({100, 101, 102});
  failed.results[2].result.set_status("timed out");
  failed.results[2].result.set_failure("rank 3 <waited>");
  const LoadedResults fine = MadeRuns({100, 101});
  EXPECT_FALSE(Fails(Compare(failed, fine), FailOn::kRegressed));
  EXPECT_TRUE(Fails(Compare(fine, failed), FailOn::kRegressed));

  const Comparison none_left = Compare(fine, Only(failed.results[2]));
  EXPECT_EQ(none_left.verdict(), "regressed");
  EXPECT_TRUE(Mentions(MarkdownOf(none_left), {"did not finish", "timed out"}));
  EXPECT_TRUE(Mentions(JunitOf(none_left, FailOn::kRegressed),
                       {"failures=\"1\"", "timed out: rank 3 &lt;waited&gt;"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Compare(Only(failed.results[2]), fine); }), {"timed out"}));
}

TEST(Compare, APassThatLostItsOverlapRegressesThoughNoCellDoes) {
  const auto with_total = [](double total_us) {
    LoadedResults loaded = Simulated({100, 100});
    loaded.results[0].result.set_fingerprint("same");
    loaded.results[0].result.set_total_time_us(total_us);
    return loaded;
  };
  const Comparison comparison = Compare(with_total(110), with_total(200));
  EXPECT_EQ(comparison.overall().verdict(), "unchanged");
  EXPECT_EQ(comparison.verdict(), "regressed");
  EXPECT_TRUE(Mentions(MarkdownOf(comparison), {"whole pass regressed"}));
}

TEST(Compare, APredictionIsHeldAgainstARecordingsShortestLatency) {
  LoadedResults recorded = MadeRuns({900});
  recorded.results[0].result.set_source("recorded");
  recorded.results[0].result.clear_mode();
  EXPECT_TRUE(Mentions(Compare(recorded, Simulated({120})).warnings(0), {"includes waiting"}));

  CellOf(recorded.results[0]).mutable_min_latency_us()->set_p50(100);
  for (const Comparison& comparison :
       {Compare(recorded, Simulated({120})), Compare(Simulated({120}), recorded)}) {
    EXPECT_NEAR(comparison.cells(0).prediction_error(), 0.2, 1e-12);
    EXPECT_NEAR(comparison.prediction().median_error(), 0.2, 1e-12);
    EXPECT_FALSE(Fails(comparison, FailOn::kRegressed));
    EXPECT_TRUE(Fails(comparison, FailOn::kInconclusive));
  }
}

TEST(Compare, APacedPredictionsOwnWaitingIsLeftOutToo) {
  LoadedResults recorded = MadeRuns({900});
  recorded.results[0].result.set_source("recorded");
  recorded.results[0].result.clear_mode();
  LoadedResults paced = Simulated({800});
  CellOf(paced.results[0]).set_count(3);
  CellOf(paced.results[0]).mutable_min_latency_us()->set_p50(110);
  EXPECT_EQ(Compare(recorded, paced).cells(0).candidate_us(), 800) << "both hold waiting";

  CellOf(recorded.results[0]).mutable_min_latency_us()->set_p50(100);
  const Comparison comparison = Compare(recorded, paced);
  EXPECT_NEAR(comparison.cells(0).prediction_error(), 0.1, 1e-12);
  EXPECT_NEAR(comparison.overall().baseline_us(), 3 * 100, 1e-9);
}

TEST(Compare, JunitFailsWhatTheGateFails) {
  const Comparison comparison = Compare(MadeRuns({100}), MadeRuns({101}));
  EXPECT_TRUE(Mentions(JunitOf(comparison, FailOn::kRegressed),
                       {R"(tests="2" failures="0" errors="0" skipped="2")", "[1024 bytes]"}));
  EXPECT_TRUE(Mentions(JunitOf(comparison, FailOn::kInconclusive), {R"(failures="2")"}));
}

// Runs with 3% noise: half of the variance is a drift that all of a run's cells share. Heavy tails
// are Student's with three degrees of freedom, scaled to the same variance.
struct NoisyCase {
  int cells = 0;
  int baseline_runs = 5;
  int candidate_runs = 5;
  bool heavy_tails = false;
  int slowed_cells = 0;  // By 15%.
};

double ShareThatFail(const NoisyCase& of) {
  constexpr int kTrials = 300;
  constexpr double kSigma = 0.03 / M_SQRT2;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  std::student_t_distribution<double> student(3);
  const auto noise = [&] {
    return std::exp(kSigma * (of.heavy_tails ? student(random) / std::sqrt(3) : normal(random)));
  };
  const auto side = [&](int runs, int slowed_cells) {
    LoadedResults loaded;
    for (int run = 0; run < runs; ++run) {
      const double drift = noise();
      std::vector<double> times_us;
      for (int cell = 0; cell < of.cells; ++cell) {
        times_us.push_back((20.0 + cell) * drift * noise() * (cell < slowed_cells ? 1.15 : 1));
      }
      loaded.results.push_back(MadeRun(times_us));
    }
    return loaded;
  };
  double failures = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const LoadedResults baseline = side(of.baseline_runs, 0);
    if (Fails(Compare(baseline, side(of.candidate_runs, of.slowed_cells)), FailOn::kRegressed)) {
      ++failures;
    }
  }
  fmt::print("{} cells ({} slowed), {} and {} runs, {} tails: {:.1f}% fail\n", of.cells,
             of.slowed_cells, of.baseline_runs, of.candidate_runs,
             of.heavy_tails ? "heavy" : "normal", 100 * failures / kTrials);
  return failures / kTrials;
}

TEST(CompareOnNoise, RaisesAtMostFivePercentFalseAlarms) {
  for (const bool heavy_tails : {false, true}) {
    for (const int cells : {1, 12, 50}) EXPECT_LE(ShareThatFail({cells, 5, 5, heavy_tails}), 0.05);
    EXPECT_LE(ShareThatFail({12, 2, 2, heavy_tails}), 0.05);
    EXPECT_LE(ShareThatFail({12, 8, 2, heavy_tails}), 0.05);
    EXPECT_LE(ShareThatFail({12, 5, 1, heavy_tails}), 0.05);
  }
}

TEST(CompareOnNoise, DetectsNineInTenSlowdownsOfFifteenPercent) {
  for (const bool heavy_tails : {false, true}) {
    for (const int cells : {1, 12, 50}) {
      EXPECT_GE(ShareThatFail({cells, 5, 5, heavy_tails, cells}), 0.9);
    }
    EXPECT_GE(ShareThatFail({12, 5, 5, heavy_tails, 1}), 0.9);
  }
}

}  // namespace
}  // namespace commreplay
