#include "report/compare/compare.h"

#include <cmath>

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

void SetShortest(Cell& cell, double time_us) {
  cell.mutable_min_latency_us()->set_p50(time_us);
  cell.mutable_min_latency_us()->set_mean(time_us);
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
  LoadedResults candidate = Simulated({30, 110, 1100});
  for (LoadedResults* side : {&baseline, &candidate}) {
    Cell& cell = CellOf(side->results[0], 1);
    cell.set_count(50);
    cell.set_time_per_rank_us(50 * cell.latency_us().mean());
  }
  const Comparison comparison = Compare(baseline, candidate);
  EXPECT_EQ(comparison.cells(0).bytes(), 2048);
  EXPECT_NEAR(comparison.cells(0).added_us(), 500, 1e-9);
  EXPECT_EQ(comparison.cells(1).bytes(), 3072);
  EXPECT_NEAR(comparison.overall().added_us(), 500 + 100 + 20, 1e-9);
}

TEST(Compare, JudgesTheTimeThatARankSpendsNotTheMedian) {
  const LoadedResults baseline = MadeRuns({100, 101, 99});
  LoadedResults candidate = MadeRuns({100, 101, 99});
  for (LoadedResult& run : candidate.results) {
    CellOf(run).set_time_per_rank_us(5 * CellOf(run).time_per_rank_us());
  }
  const Comparison comparison = Compare(baseline, candidate);
  EXPECT_EQ(comparison.cells(0).verdict(), "regressed");
  EXPECT_EQ(comparison.cells(0).p50_change(), 0);
  EXPECT_NEAR(comparison.overall().change(), 4, 1e-9);
  EXPECT_NEAR(comparison.overall().candidate_us(), comparison.candidate().time_per_rank_us(), 1e-9);
}

TEST(Compare, TheMedianShowsARegressionThatStallsHideInTheMean) {
  const auto with_median = [](double p50_us, const std::vector<double>& means_us) {
    LoadedResults loaded = MadeRuns(means_us);
    for (LoadedResult& run : loaded.results) CellOf(run).mutable_latency_us()->set_p50(p50_us++);
    return loaded;
  };
  const LoadedResults baseline = with_median(100, {120, 300, 150, 200});
  const Comparison slower = Compare(baseline, with_median(115, {135, 310, 160, 230}));
  EXPECT_EQ(slower.verdict(), "regressed");
  EXPECT_TRUE(slower.cells(0).judged_by_p50());
  EXPECT_TRUE(Mentions(DocumentOf(slower).headlines.front().text, {"median", "+14.8%"}));
  EXPECT_EQ(Compare(baseline, with_median(101, {135, 290, 160, 230})).verdict(), "inconclusive");
}

TEST(Compare, OneStalledPassIsNoRegressionButManyAre) {
  const auto with_passes = [](int stalled) {
    LoadedResult run = MadeRun({100 + stalled * 9900.0 / 20});
    for (int pass = 0; pass < 20; ++pass) {
      CellOf(run).add_pass_time_per_rank_us(pass < stalled ? 10000 : 100);
    }
    return run;
  };
  EXPECT_EQ(Compare(Only(with_passes(0)), Only(with_passes(1))).verdict(), "inconclusive");
  EXPECT_EQ(Compare(Only(with_passes(0)), Only(with_passes(8))).verdict(), "regressed");
  LoadedResults candidate = MadeRuns({100, 101});
  candidate.results.push_back(with_passes(1));
  EXPECT_EQ(Compare(MadeRuns({100, 101, 99}), candidate).verdict(), "inconclusive");
}

TEST(Compare, ACandidatesSlowRunsFailTheGateAndAreNamedWithTheirHosts) {
  const LoadedResults steady = MadeRuns({100, 101, 99, 102, 98});
  for (const double slow_us : {140.0, 300.0, 1e9}) {
    LoadedResults candidate = MadeRuns({100, 101, slow_us, 99, 100});
    candidate.results[2].result.mutable_environment()->add_hosts("node5");
    const Comparison comparison = Compare(steady, candidate);
    EXPECT_EQ(comparison.verdict(), "regressed");
    EXPECT_TRUE(Fails(comparison, FailOn::kRegressed));
    ASSERT_EQ(comparison.regressed_runs_size(), 1);
    EXPECT_EQ(comparison.candidate().runs_size(), 5);
    EXPECT_TRUE(Mentions(DocumentOf(comparison).headlines.front().text, {"run2", "node5"}));
    EXPECT_TRUE(Mentions(JunitOf(comparison, FailOn::kRegressed), {R"(failures="1")", "node5"}));
    EXPECT_LE(comparison.overall().change_high() + 1, 10 * (comparison.overall().change() + 1));
  }
  EXPECT_EQ(Compare(steady, MadeRuns({100, 300, 301})).regressed_runs_size(), 2);
  EXPECT_EQ(Compare(MadeRuns({100, 101}), MadeRuns({100, 140})).regressed_runs_size(), 1);
  EXPECT_EQ(Compare(MadeRuns({100}), MadeRuns({100, 300})).regressed_runs_size(), 1);
  EXPECT_FALSE(Fails(Compare(steady, MadeRuns({40, 100, 101, 99, 100})), FailOn::kRegressed));
}

TEST(Compare, NeitherFewRunsNorABadBaselineRunHideASlowOne) {
  const LoadedResults three = MadeRuns({100, 101, 99});
  EXPECT_EQ(Compare(three, MadeRuns({100, 190, 191})).regressed_runs_size(), 2);
  EXPECT_EQ(Compare(three, MadeRuns({100, 101, 140})).regressed_runs_size(), 1);
  const LoadedResults uneven = MadeRuns({100, 101, 99, 100, 190});
  EXPECT_EQ(Compare(uneven, MadeRuns({100, 101, 99, 100, 300})).regressed_runs_size(), 1);
  EXPECT_EQ(Compare(uneven, MadeRuns({100, 101, 99, 100, 140})).regressed_runs_size(), 1);
  const LoadedResults noisy = MadeRuns({70, 100, 130});
  EXPECT_FALSE(Fails(Compare(noisy, MadeRuns({80, 100, 140})), FailOn::kRegressed));
}

TEST(Compare, MaxSlowdownDropsSlowRunsUnlessTheyAreHalf) {
  const LoadedResults steady = MadeRuns({100, 101, 99, 102, 98});
  const Comparison few = Compare(steady, MadeRuns({100, 101, 99, 300, 140}), {.max_slowdown = 2});
  EXPECT_EQ(few.candidate().slow_runs_size(), 1);
  EXPECT_FALSE(Fails(few, FailOn::kRegressed));
  EXPECT_EQ(Compare(steady, MadeRuns({100, 300, 301}), {.max_slowdown = 2}).verdict(), "regressed");
}

TEST(Compare, TheBaselinesSlowRunsExcuseNone) {
  const LoadedResults baseline = MadeRuns({100, 101, 99, 300});
  const Comparison alike = Compare(baseline, MadeRuns({100, 102, 99, 310}));
  EXPECT_EQ(alike.baseline().slow_runs_size(), 1);
  EXPECT_EQ(alike.candidate().slow_runs_size(), 0);
  EXPECT_EQ(alike.regressed_runs_size(), 1);
  EXPECT_EQ(Compare(baseline, MadeRuns({100, 102, 99, 160})).regressed_runs_size(), 1);
  for (const double slow_us : {199.0, 300.0, 900.0}) {
    const LoadedResults mostly_slow = MadeRuns({100, slow_us, slow_us - 1});
    EXPECT_EQ(Compare(mostly_slow, MadeRuns({100, 101, 300})).regressed_runs_size(), 1) << slow_us;
  }
  EXPECT_EQ(Compare(baseline, baseline).verdict(), "unchanged");
  EXPECT_EQ(Compare(baseline, MadeRuns({100, 102, 300, 310})).verdict(), "regressed");
  EXPECT_EQ(Compare(baseline, MadeRuns({100, 102, 99, 900})).verdict(), "regressed");
  EXPECT_EQ(Compare(baseline, MadeRuns({130, 131, 129})).verdict(), "regressed");
  EXPECT_EQ(Compare(MadeRuns({40, 100, 101, 99}), MadeRuns({100, 101})).baseline().runs_size(), 4);
}

TEST(Compare, RunsWithoutCallTimingAreJudgedByTheirPasses) {
  const auto untimed = [](const std::vector<double>& passes_us) {
    LoadedResults loaded = MadeRuns(passes_us);
    for (LoadedResult& run : loaded.results) {
      run.result.set_fingerprint("same");
      run.result.set_total_time_us(CellOf(run).time_per_rank_us());
      CellOf(run).clear_latency_us();
      CellOf(run).clear_time_per_rank_us();
    }
    return loaded;
  };
  const LoadedResults baseline = untimed({100, 101, 99, 100});
  const Comparison slower = Compare(baseline, untimed({120, 121, 119, 120}));
  EXPECT_EQ(slower.verdict(), "regressed");
  EXPECT_TRUE(Mentions(DocumentOf(slower).headlines.front().text, {"+20.0%"}));
  EXPECT_EQ(Compare(baseline, untimed({101, 101, 99, 100})).verdict(), "unchanged");
  EXPECT_EQ(Compare(baseline, untimed({101, 300, 99, 100})).regressed_runs_size(), 1);
}

TEST(Compare, InPlaceTimesMeetOnlyInPlaceTimes) {
  const auto both = [](double out_of_place_us, double in_place_us) {
    LoadedResults loaded = Simulated({out_of_place_us});
    CellOf(loaded.results[0]).mutable_in_place_latency_us()->set_mean(in_place_us);
    return loaded;
  };
  LoadedResults in_place = Simulated({30});
  CellOf(in_place.results[0]).set_in_place(true);
  for (const Comparison& same : {Compare(in_place, both(40, 30)), Compare(both(40, 30), in_place),
                                 Compare(Simulated({40}), both(40, 30))}) {
    EXPECT_EQ(same.verdict(), "unchanged");
    EXPECT_EQ(same.unmatched_cells_size(), 0);
    EXPECT_DOUBLE_EQ(same.baseline().time_per_rank_us(), same.candidate().time_per_rank_us());
  }
  const Comparison slower = Compare(both(40, 30), both(40, 60));
  EXPECT_TRUE(slower.cells(0).in_place());
  EXPECT_EQ(slower.verdict(), "regressed");
  EXPECT_DOUBLE_EQ(slower.overall().baseline_us(), 40);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Compare(in_place, Simulated({40})); }), {"in place"}));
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
    CellOf(loaded.results[0]).set_count(calls);
    CellOf(loaded.results[0]).set_time_per_rank_us(100.0 * calls);
    loaded.results[0].result.set_fingerprint(std::to_string(calls));
    loaded.results[0].result.set_total_time_us(100.0 * calls + 200);
    return loaded;
  };
  const Comparison comparison = Compare(with_calls(2), with_calls(4));
  EXPECT_FALSE(comparison.has_pass_time());
  EXPECT_EQ(comparison.candidate().compared_share(), 0.5);
  EXPECT_EQ(comparison.verdict(), "inconclusive") << "twice the time is not unchanged";
  EXPECT_EQ(comparison.candidate().time_per_rank_us(), 400);
  EXPECT_EQ(comparison.candidate().total_time_us(), 600);
  EXPECT_TRUE(Mentions(MarkdownOf(comparison), {"Not judged", "+100.0%", "+50.0%"}));
}

TEST(Compare, MoreCallsInAStepAreARegressionButMoreStepsAreNot) {
  const auto with = [](int calls, int steps) {
    LoadedResults loaded = MadeRuns({100});
    Result& result = loaded.results[0].result;
    CellOf(loaded.results[0]).set_count(calls);
    CellOf(loaded.results[0]).set_time_per_rank_us(100.0 * calls);
    result.set_time_per_rank_us(100.0 * calls);
    result.set_fingerprint(std::to_string(calls));
    result.set_steps(steps);
    return loaded;
  };
  const Comparison comparison = Compare(with(4, 2), with(10, 1));
  EXPECT_TRUE(Fails(comparison, FailOn::kRegressed));
  EXPECT_DOUBLE_EQ(comparison.time_per_step().change(), 4);
  EXPECT_TRUE(Mentions(MarkdownOf(comparison), {"time per step", "+400"}));
  EXPECT_FALSE(Fails(Compare(with(2, 1), with(10, 5)), FailOn::kRegressed));
  EXPECT_FALSE(Fails(Compare(with(10, 1), with(2, 1)), FailOn::kRegressed));

  LoadedResults with_setup = with(10, 1);
  with_setup.results[0].result.set_share_outside_steps(0.8);
  EXPECT_NEAR(Compare(with(2, 1), with_setup).time_per_step().change(), 0, 1e-9);

  LoadedResults cut = with(3, 2);  // Its second step is not whole.
  LoadedResults whole = with(4, 2);
  for (LoadedResults* side : {&cut, &whole}) {
    side->results[0].result.mutable_step_breakdown()->set_comm_us(200);
  }
  EXPECT_FALSE(Fails(Compare(cut, whole), FailOn::kRegressed));
}

TEST(Compare, ARecordingsWaitingOrBuffersAreNoImprovement) {
  LoadedResults recorded = MadeRuns({900, 900, 900});
  for (LoadedResult& run : recorded.results) {
    run.result.set_source("recorded");
    run.result.clear_mode();
  }
  EXPECT_EQ(Compare(recorded, MadeRuns({300, 300, 301})).verdict(), "inconclusive");
  EXPECT_EQ(Compare(recorded, MadeRuns({2000, 2000, 2001})).verdict(), "regressed");

  LoadedResults replayed = MadeRuns({300, 300, 301});
  for (LoadedResults* side : {&recorded, &replayed}) {
    for (LoadedResult& run : side->results) {
      run.result.mutable_collectives(0)->set_op("send");
      SetShortest(CellOf(run), side == &recorded ? 5 : 300);
    }
  }
  EXPECT_EQ(Compare(replayed, recorded).verdict(), "inconclusive");
  for (LoadedResult& run : recorded.results) CellOf(run).set_algbw_gbps(1024 / 5e3);
  EXPECT_EQ(Compare(replayed, recorded).verdict(), "improved");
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

  SetShortest(CellOf(recorded.results[0]), 100);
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
  SetShortest(CellOf(paced.results[0]), 110);
  EXPECT_EQ(Compare(recorded, paced).cells(0).candidate_us(), 800) << "both hold waiting";

  SetShortest(CellOf(recorded.results[0]), 100);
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

}  // namespace
}  // namespace commreplay
