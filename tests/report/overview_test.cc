#include "report/overview/overview.h"

#include "report/overview/document.h"
#include "report/render/render.h"
#include "tests/report/made_results.h"
#include "tests/support/harness.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

LoadedResult RunAt(int32_t ranks, double latency_us, const std::string& label) {
  LoadedResult run = MadeRun({latency_us});
  run.result.set_world_size(ranks);
  run.result.set_label(label);
  return run;
}

std::string TextOf(const Overview& overview) {
  return Render(DocumentOf(overview), DocumentFormat::kMarkdown);
}

TEST(Overview, CollapsesRerunsWithoutTheSlowOnes) {
  const Overview overview = OverviewOf(MadeRuns({100, 130, 200, 201}));
  ASSERT_EQ(overview.configurations_size(), 1);
  const Configuration& reruns = overview.configurations(0);
  EXPECT_EQ(reruns.runs(), 3);
  EXPECT_EQ(reruns.latency_p50_us().min(), 100);
  EXPECT_NEAR(reruns.latency_p50_us().mean(), 430.0 / 3, 1e-9);
  EXPECT_EQ(reruns.sizes(0).latency_p50_us().max(), 200);
  EXPECT_TRUE(Mentions(TextOf(overview), {"run3 was dropped", "2.01x"}));
  EXPECT_EQ(OverviewOf(MadeRuns({100, 201}), {.max_slowdown = 3}).configurations(0).runs(), 2);
}

TEST(Overview, ALogFileForEachJobMakesNoConfigurationOfItsOwn) {
  LoadedResults loaded = MadeRuns({100, 101, 150, 99});
  for (LoadedResult& run : loaded.results) {
    results::Environment& environment = *run.result.mutable_environment();
    (*environment.mutable_settings())["NCCL_DEBUG_FILE"] = run.path + ".log";
    environment.add_hosts("host of " + run.path);
  }
  const Overview overview = OverviewOf(loaded);
  EXPECT_EQ(overview.configurations_size(), 1);
  ASSERT_EQ(overview.suspects_size(), 1);
  EXPECT_EQ(overview.suspects(0).host(), "host of run2");
}

TEST(Overview, NeverDropsASimulation) {
  LoadedResults loaded = MadeRuns({100, 900});
  for (LoadedResult& run : loaded.results) run.result.set_source("simulated");
  EXPECT_EQ(OverviewOf(loaded).configurations(0).runs(), 2);
}

TEST(Overview, NamesFailedRunsSlowGpusAndMixedQuantities) {
  LoadedResults loaded = MadeRuns({100, 100, 1});
  loaded.results[0].result.mutable_environment()->add_gpus()->set_slow(true);
  loaded.results[1].result.set_mode("drained");
  loaded.results[2].result.set_status("timed out");
  const Overview overview = OverviewOf(loaded);
  EXPECT_EQ(overview.configurations_size(), 2);
  EXPECT_FALSE(overview.runs(0).dropped()) << "a failed run's times are no yardstick";
  EXPECT_TRUE(Mentions(TextOf(overview), {"run2 did not finish: timed out", "slow GPU on rank 0",
                                          "mix quantities", "chained, drained"}));
}

TEST(Overview, FiltersInAnyLetterCaseAndRefusesAValueThatNoRunHas) {
  const LoadedResults loaded{{RunAt(8, 1, "Old"), RunAt(8, 1, "new")}};
  EXPECT_EQ(OverviewOf(loaded, {{.labels = {"old"}}}).runs_size(), 1);
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { OverviewOf(loaded, {{.labels = {"odl"}}}); }), {"odl", "new, old"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { OverviewOf(loaded, {{.backends = {"mpi"}}}); }), {"mpi"}));
}

TEST(Overview, DrawsAScalingLineForEachLabelFromTheFastestReruns) {
  const Overview overview =
      OverviewOf({{RunAt(64, 500, "a"), RunAt(8, 120, "a"), RunAt(8, 100, "a"), RunAt(8, 50, "b"),
                   RunAt(64, 75, "b")}});
  ASSERT_EQ(overview.scaling_size(), 4);
  EXPECT_EQ(overview.scaling(1).line(), "a");
  EXPECT_EQ(overview.scaling(1).world_size(), 64);
  EXPECT_EQ(overview.scaling(1).relative_time(), 5);
  EXPECT_EQ(overview.scaling(3).relative_time(), 1.5);
  EXPECT_EQ(std::get<LineChart>(DocumentOf(overview).charts.at(0).plot).series.size(), 2);
  EXPECT_EQ(OverviewOf(MadeRuns({1, 2})).scaling_size(), 0);
}

TEST(Overview, AScalingLineNeverJoinsDifferentModes) {
  LoadedResults loaded{{RunAt(8, 100, "a"), RunAt(64, 500, "a")}};
  loaded.results[1].result.set_mode("drained");
  const Overview overview = OverviewOf(loaded);
  EXPECT_EQ(overview.scaling(0).line(), "a, mode chained");
  EXPECT_EQ(overview.scaling(1).line(), "a, mode drained");
}

TEST(Overview, AScalingLineFollowsOneOpAndSize) {
  const auto run_at = [](int32_t ranks, const std::vector<double>& latencies_us, double other_us) {
    LoadedResult run = MadeRun(latencies_us);
    run.result.set_world_size(ranks);
    OpSummary broadcast = MadeRun({other_us}).result.collectives(0);
    broadcast.set_op("broadcast");
    *run.result.add_collectives() = broadcast;
    for (OpSummary& op : *run.result.mutable_collectives()) {
      for (Cell& cell : *op.mutable_sizes()) cell.set_busbw_gbps(cell.bytes() / ranks);
    }
    FinishResult(run.result);
    return run;
  };
  // On 16 ranks the broadcast takes most time, and on 8 the sweep goes further.
  const Overview overview = OverviewOf({{run_at(8, {10, 20, 900}, 10), run_at(16, {20, 40}, 100)}});
  ASSERT_EQ(overview.scaling_size(), 2);
  for (const results::ScalingPoint& point : overview.scaling()) {
    EXPECT_EQ(point.op(), "all_reduce");
    EXPECT_EQ(point.largest_bytes(), 2048);
    EXPECT_EQ(point.busbw_gbps(), 2048.0 / point.world_size());
  }
  EXPECT_EQ(overview.scaling(1).relative_time(), 160.0 / 40);
}

TEST(Overview, AScalingPointSaysThatItsBandwidthIsABound) {
  LoadedResults loaded{{RunAt(8, 100, "a"), RunAt(64, 500, "a")}};
  for (LoadedResult& run : loaded.results) CellOf(run).set_busbw_gbps(1);
  CellOf(loaded.results[1]).set_bandwidth_is_lower_bound(true);
  const Overview overview = OverviewOf(loaded);
  EXPECT_FALSE(overview.scaling(0).bandwidth_is_lower_bound());
  EXPECT_TRUE(overview.scaling(1).bandwidth_is_lower_bound());
}

TEST(Overview, InPlaceTimesAreNeitherRerunsNorPointsOfOtherTimes) {
  LoadedResults loaded{{RunAt(8, 100, "a"), RunAt(8, 30, "a"), RunAt(64, 500, "a")}};
  CellOf(loaded.results[1]).set_in_place(true);
  const Overview overview = OverviewOf(loaded);
  EXPECT_EQ(overview.configurations_size(), 3);
  EXPECT_FALSE(overview.runs(0).dropped());
  EXPECT_NE(overview.scaling(0).line(), overview.scaling(1).line());
  EXPECT_EQ(overview.scaling(2).relative_time(), 5);
  EXPECT_EQ(overview.warnings_size(), 1);
}

TEST(Overview, CsvHasARowForEachRunAndCell) {
  const Overview overview = OverviewOf({{MadeRun({1, 2, 3}, "a.json"), MadeRun({1, 2}, "b.json")}});
  const std::string csv = Render(DocumentOf(overview), DocumentFormat::kCsv);
  const std::vector<std::string_view> lines = Split(Trim(csv), '\n');
  ASSERT_EQ(lines.size(), 6);
  EXPECT_TRUE(Mentions(lines[0], {"run,", "world_size", "bytes", "latency_p50_us"}));
  EXPECT_TRUE(Mentions(lines[5], {"b.json", "all_reduce,2048,float32"}));
  EXPECT_EQ(Split(lines[5], ',').size(), Split(lines[0], ',').size());
}

TEST(LoadResults, TellsResultsFromDamagedFilesAndFromOthers) {
  const TempFolder folder;
  const std::string json = ToJson(MadeRun({1}).result);
  folder.Write("good.json", json);
  folder.Write("cut.json", json.substr(0, json.size() / 2));
  folder.Write("empty.json", "");
  folder.Write("summary.json", ToJson(OverviewOf(MadeRuns({1, 2}))));
  folder.Write("summary.tsv",
               Render(DocumentOf(OverviewOf(MadeRuns({1, 2}))), DocumentFormat::kTsv));
  const std::string notes = folder.Write("notes.txt", "# size count type time algbw busbw\n");

  const LoadedResults loaded = LoadResults({&folder.path(), 1});
  EXPECT_EQ(loaded.results.size(), 1);
  EXPECT_EQ(loaded.unreadable.size(), 2);
  EXPECT_EQ(loaded.other_files.size(), 3);
  EXPECT_TRUE(Mentions(ErrorOf([&] { RequireAllRead(loaded, {}); }), {"cut.json", "1 more"}));
  EXPECT_EQ(LoadResults({&notes, 1}).unreadable.size(), 1);
}

}  // namespace
}  // namespace commreplay
