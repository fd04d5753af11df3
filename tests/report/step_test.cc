#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "report/run/document.h"
#include "report/traits.h"
#include "tests/report/recorded_jobs.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/text.h"
#include "trace/compute/play.h"
#include "trace/compute/serial_work.h"

namespace commreplay {
namespace {

using enum WorkKind;

std::map<std::string, double> TimesOf(const auto& parts) {
  std::map<std::string, double> times_us;
  for (const results::CriticalPath::Part& part : parts) times_us[part.name()] = part.time_us();
  return times_us;
}

std::string HeadlinesOf(const Result& result) {
  std::string text;
  for (const Headline& headline : DocumentOf(result).headlines) text += headline.text + "\n";
  return text;
}

TEST(Step, IsDividedForTheAverageRankByStepAndByRank) {
  const Result result = Recorded(DelayedBy(kHost, "wait"));
  EXPECT_EQ(result.step_time_us(), 200);
  const results::Breakdown& step = result.step_breakdown();
  EXPECT_EQ(step.span_us(), 200);
  EXPECT_EQ(step.compute_us(), 100);
  EXPECT_EQ(step.exposed_transfer_us(), 30);
  EXPECT_EQ(step.exposed_waiting_us(), 30);
  EXPECT_EQ(step.idle_us(), 40);
  EXPECT_EQ(result.breakdown().span_us(), 400);
  EXPECT_EQ(result.exposed_us(), 120);
  EXPECT_EQ(result.breakdown_by_step(1).step(), 1);
  EXPECT_EQ(result.breakdown_by_rank(0).exposed_waiting_us(), 120);
  EXPECT_EQ(result.breakdown_by_rank(1).exposed_waiting_us(), 0);
  EXPECT_EQ(Recorded(DelayedBy(kHost, "wait"), {.rank = 1}).breakdown().idle_us(), 140);
}

TEST(Step, IsAbsentWhereTheWorkIsNotKnownOrNotPlayed) {
  Trace trace = DelayedBy(kHost, "", WorkSource::kInferred);
  const Result recorded = Recorded(trace);
  EXPECT_FALSE(recorded.has_breakdown() || recorded.has_exposed_us() ||
               recorded.has_step_time_us() || recorded.stragglers(0).has_cause());
  const Result paced = ResultOf(trace, Paced(trace));
  EXPECT_EQ(paced.exposed_us(), 120);
  EXPECT_FALSE(paced.has_critical_path());

  trace = DelayedBy(kHost, "");
  const Result chained = ResultOf(trace, ReplayOf(Mode::kChained, RecordedTimings(trace).passes));
  EXPECT_FALSE(chained.has_breakdown());
  EXPECT_TRUE(chained.has_step_time_us());
  EXPECT_FALSE(Contains(HeadlinesOf(chained), "a step"));
}

TEST(Step, OfOneRankAmongSeveralIsNotDividedIntoTransferAndWaiting) {
  Trace trace = JobOf({{{{kCompute, 10}, {kCall, 90}}}, {{{kCall, 100}}}}, WorkSource::kGpuProfile);
  trace.ranks.pop_back();
  const Result result = Recorded(trace);
  EXPECT_EQ(result.breakdown().exposed_us(), 90);
  EXPECT_FALSE(result.breakdown().has_exposed_waiting_us());
  EXPECT_EQ(result.critical_path().bound_by(), "communication");
}

TEST(Step, OfARunIsThatOfItsMedianPass) {
  const Trace trace = JobOf({{{{kCompute, 10}, {kCall, 1}}}}, WorkSource::kStated);
  std::vector<Pass> passes;
  for (const int64_t time_us : {900, 20, 30}) passes.push_back({{{{{10 * kUs, time_us * kUs}}}}});
  const Result result = ResultOf(trace, ReplayOf(Mode::kPaced, passes));
  EXPECT_EQ(result.step_time_us(), 40);
  EXPECT_EQ(result.exposed_us(), 30);
}

TEST(Step, WaitingForUnseenRanksIsWaitingOnThePathToo) {
  const Step step = {{kCompute, 10}, {kCall, 90}};
  Trace trace = JobOf({{step}, {step}}, WorkSource::kGpuProfile);
  for (WorkGraph& graph : trace.work) graph.activities[1].unseen_wait_ns = 70 * kUs;
  const Result result = ResultOf(trace, Paced(trace));
  EXPECT_EQ(result.breakdown().exposed_waiting_us(), 70);
  EXPECT_EQ(result.breakdown().exposed_transfer_us(), 20);
  EXPECT_EQ(TimesOf(result.critical_path().by_kind()).at("waiting"), 70);
  EXPECT_EQ(result.critical_path().bound_by(), "straggler");
}

TEST(Step, ASimulatedSlowRankComputesForLonger) {
  const Step step = {{kCompute, 100}, {kCall, 10}};
  const Trace trace = JobOf({{step}, {step}}, WorkSource::kStated);
  const Pass pass{
      {{.calls = {{100 * kUs, 110 * kUs}}}, {.calls = {{200 * kUs, 10 * kUs}}, .slowdown = 2}}};
  const Result result = ResultOf(trace, ReplayOf(Mode::kPaced, {pass}));
  EXPECT_EQ(result.breakdown_by_rank(1).compute_us(), 200);
  EXPECT_EQ(result.stragglers(0).cause_kind(), "compute");
}

TEST(CriticalPath, GoesOnFromTheMemberThatArrivedLast) {
  const Trace trace = JobOf({{{{kCompute, 50, "a"}, {kCall, 10}, {kCompute, 5}, {kCall, 45}}},
                             {{{kCompute, 10}, {kCall, 50}, {kHost, 40, "b"}, {kCall, 10}}}},
                            WorkSource::kCpuProfile);
  const Result result = Recorded(trace);
  const results::CriticalPath& path = result.critical_path();
  using Times = std::map<std::string, double>;
  EXPECT_EQ(path.total_us(), 110);
  EXPECT_EQ(TimesOf(path.by_kind()), (Times{{"compute", 50}, {"host", 40}, {"transfer", 20}}));
  EXPECT_EQ(TimesOf(path.by_op()), (Times{{"all_reduce", 20}}));
  EXPECT_EQ(TimesOf(path.by_label()), (Times{{"a", 50}, {"b", 40}}));
  const auto& segments = result.step_timeline().critical_path();
  ASSERT_EQ(segments.size(), 4);
  EXPECT_EQ(segments[0].rank(), 0);
  EXPECT_EQ(segments[2].rank(), 1);
  EXPECT_EQ(segments[2].start_us(), 60);
}

TEST(CriticalPath, HoldsTheTransferOfASimulatedSendThatReturnsEarly) {
  Trace trace = TraceOf({{SendTo(1, 8000)}, {RecvFrom(0, 8000)}}, {{{0, 1}}});
  trace.work = {InTurn({{{kCompute, 50}, {kCall, 1}}}, WorkSource::kCpuProfile),
                InTurn({{{kCompute, 10}, {kCall, 60}, {kCompute, 5}}}, WorkSource::kCpuProfile)};
  for (RankTrace& rank : trace.ranks) rank.work = rank.rank;
  const Pass pass{{{.calls = {{50 * kUs, 1 * kUs}}}, {.calls = {{10 * kUs, 60 * kUs}}}}};
  Timings timings = ReplayOf(Mode::kPaced, {pass});
  timings.source = Source::kSimulated;
  const Result result = ResultOf(trace, timings);
  using Times = std::map<std::string, double>;
  EXPECT_EQ(TimesOf(result.critical_path().by_kind()), (Times{{"compute", 55}, {"transfer", 20}}));
  EXPECT_EQ(result.breakdown_by_rank(1).exposed_waiting_us(), 40);
  EXPECT_EQ(result.collectives(0).sizes(0).min_latency_us().p50(), 20);
}

TEST(CriticalPath, HasNoGapWhereMembersEndApart) {
  const Trace trace = JobOf({{{{kCompute, 100}, {kCall, 100}, {kCompute, 10}}},
                             {{{kCompute, 10}, {kCall, 990}, {kCompute, 10}}}},
                            WorkSource::kGpuProfile);
  const results::CriticalPath path = Recorded(trace).critical_path();
  EXPECT_EQ(path.total_us(), 1010);
  EXPECT_EQ(TimesOf(path.by_kind()).at("communication"), 800);
  EXPECT_EQ(TimesOf(path.by_op()).at("all_reduce"), 900);
}

TEST(CriticalPath, PassesByHiddenCallsAndFollowsAStreamsOrderInARun) {
  SerialWork work(WorkSource::kStated);
  work.Issue();
  work.Compute(30 * kUs);
  work.Issue();
  const Trace trace = JobOf(std::vector(2, std::move(work).Finish()));
  const auto path_with = [&](int64_t first_us) {
    const RankTimes times{{{0, first_us * kUs}, {std::max<int64_t>(first_us, 30) * kUs, 5 * kUs}}};
    return ResultOf(trace, ReplayOf(Mode::kPaced, {{{times, times}}})).critical_path();
  };
  EXPECT_EQ(TimesOf(path_with(20).by_kind()).at("transfer"), 5);
  EXPECT_EQ(path_with(20).bound_by(), "compute");
  EXPECT_EQ(TimesOf(path_with(50).by_kind()).at("transfer"), 55);
  EXPECT_EQ(path_with(50).bound_by(), "network");
}

TEST(CriticalPath, HostsThatAreAllSlowAreNoStraggler) {
  const Result result = Recorded(JobOf(
      {{{{kHost, 95}, {kCompute, 10}, {kCall, 10}}}, {{{kHost, 100}, {kCompute, 10}, {kCall, 5}}}},
      WorkSource::kGpuProfile));
  EXPECT_EQ(result.critical_path().bound_by(), "host");
  EXPECT_EQ(result.critical_path().straggler_us(), 5);
}

TEST(CriticalPath, AHostBesideABusyGpuDoesNotBindTheJob) {
  const auto bound_with = [](int64_t kernel_us) {
    WorkGraph graph{.source = WorkSource::kGpuProfile};
    const std::array at_start{Dependency{}};
    AddActivity(graph, {.kind = kCompute, .duration_ns = kernel_us * kUs}, at_start);
    const ActivityId host = AddActivity(graph, {.kind = kHost, .duration_ns = 98 * kUs}, at_start);
    AddActivity(graph, {.kind = kCall, .duration_ns = 2 * kUs}, std::array{Dependency{host}});
    return Recorded(JobOf(std::vector(2, graph))).critical_path().bound_by();
  };
  EXPECT_EQ(bound_with(96), "compute");
  EXPECT_EQ(bound_with(60), "host");
}

TEST(CriticalPath, GapsBetweenKernelsAreNotTheHosts) {
  WorkGraph graph{.source = WorkSource::kGpuProfile};
  const ActivityId kernel =
      AddActivity(graph, {.kind = kCompute, .duration_ns = 10 * kUs}, std::array{Dependency{}});
  AddActivity(graph, {.kind = kCall, .duration_ns = 2 * kUs},
              std::array{Dependency{kernel, 80 * kUs}});
  EXPECT_EQ(Recorded(JobOf(std::vector(2, graph))).critical_path().bound_by(), "launch");
}

TEST(Step, WaitingIsAWarningOnlyIfItCostsTheStep) {
  const auto warns_with = [](int64_t compute_us) {
    const Step early = {{kCompute, compute_us}, {kCall, 100}};
    const Step late = {{kCompute, compute_us + 90}, {kCall, 10}};
    const Result result = Recorded(JobOf({{early}, {early}, {late}}, WorkSource::kGpuProfile));
    return std::ranges::count(DocumentOf(result).headlines, Tone::kWarning, &Headline::tone) > 0;
  };
  EXPECT_TRUE(warns_with(100));
  EXPECT_FALSE(warns_with(10'000));
}

TEST(Straggler, ItsCauseIsWhatItDoesMoreThanItsPeers) {
  const std::map<std::string, Piece> causes = {
      {"data_loader", {kHost, 0, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"}},
      {"garbage_collection", {kHost, 0, "Python GC"}},
      {"host", {kHost, 0, "log_metrics"}},
      {"compute", {kCompute, 0, "flash_attention"}},
      {"copy", {kCopy, 0, "Memcpy HtoD"}}};
  for (const auto& [kind, piece] : causes) {
    const Result result = Recorded(DelayedBy(piece.kind, piece.label, WorkSource::kGpuProfile));
    const results::Straggler& worst = result.stragglers(0);
    EXPECT_EQ(worst.rank(), 1);
    EXPECT_EQ(worst.cause_kind(), kind);
    EXPECT_EQ(worst.cause_us(), 120);
    EXPECT_TRUE(Mentions(worst.cause(), {piece.label}));
    EXPECT_EQ(result.critical_path().bound_by(), "straggler");
    EXPECT_EQ(result.critical_path().straggler_rank(), 1);
  }
}

TEST(Straggler, AStallThatStrikesEachRankInTurnIsFound) {
  const Step stalls = {{kHost, 60, "Python GC"}, {kCompute, 10}, {kCall, 10}};
  const Step waits = {{kCompute, 10}, {kCall, 70}};
  const Result result =
      Recorded(JobOf({{stalls, waits}, {waits, stalls}}, WorkSource::kCpuProfile));
  ASSERT_EQ(result.stragglers_size(), 2);
  for (const results::Straggler& one : result.stragglers()) {
    EXPECT_EQ(one.cause_kind(), "garbage_collection");
  }
  EXPECT_EQ(result.critical_path().straggler_us(), 120);
}

TEST(Straggler, HostWorkThatLeavesTheGpuBusyIsNoCause) {
  Trace trace = JobOf({{{{kCompute, 100}, {kCall, 40}}}, {{{kCompute, 130}, {kCall, 10}}}},
                      WorkSource::kGpuProfile);
  AddActivity(trace.work[1], {.kind = kHost, .step = 0, .duration_ns = 120 * kUs}, {});
  EXPECT_EQ(Recorded(trace).stragglers(0).cause_kind(), "compute");
}

TEST(CallSites, AreRankedByExposedTimeAndAddUpToIt) {
  WorkGraph graph{.source = WorkSource::kGpuProfile, .labels = {"", "hidden", "open", "beside"}};
  const auto add = [&](WorkKind kind, int32_t label, int64_t start_us, int64_t time_us) {
    AddActivity(graph, {.kind = kind, .label = label, .duration_ns = time_us * kUs},
                std::array{Dependency{kStartOfWork, start_us * kUs}});
  };
  add(kCompute, 0, 0, 100);
  add(kCall, 1, 0, 102);
  add(kCall, 2, 110, 30);
  add(kFixedCommunication, 3, 130, 10);
  const Result result = Recorded(JobOf(std::vector{graph}));
  std::vector<std::pair<std::string, double>> sites;
  for (const auto& site : result.call_sites()) sites.emplace_back(site.name(), site.exposed_us());
  EXPECT_EQ(sites, (decltype(sites){{"open", 25}, {"beside", 5}, {"hidden", 2}}));
  EXPECT_EQ(result.exposed_us(), 32);
  EXPECT_EQ(result.overlapped_us(), 100);
}

TEST(Step, TheResultOfALargeJobStaysSmall) {
  Step step;
  for (int piece = 0; piece < 250; ++piece) {
    step.insert(step.end(), {{kHost, 1 + piece % 7}, {kCompute, 3}});
    if (piece % 2 == 0) step.push_back({kCall, 2, std::to_string(piece)});
  }
  Trace trace = JobOf(std::vector(130, std::vector<Step>{step}), WorkSource::kGpuProfile);
  for (RankTrace& rank : trace.ranks) rank.work = 0;
  Compact(trace);
  const Result result = ResultOf(trace, Paced(trace));
  EXPECT_EQ(result.breakdown_by_rank_size(), 65);
  EXPECT_EQ(result.breakdown_by_rank(64).last_rank(), 129);
  EXPECT_EQ(result.call_sites().rbegin()->calls(), 25);
  EXPECT_LT(ToJson(result.step_timeline()).size(), 100'000);
  double compute_us = 0;
  for (const results::StepTimeline::Lane& lane : result.step_timeline().lanes()) {
    EXPECT_LE(lane.start_us_size(), 150);
    if (lane.rank() != 0 || lane.kind() != "compute") continue;
    for (const double busy_us : lane.busy_us()) compute_us += busy_us;
  }
  EXPECT_EQ(compute_us, 750);
}

TEST(Step, LeadsTheReportAndSurvivesJson) {
  const Result result = ParseResult(ToJson(Recorded(DelayedBy(kHost, "DataLoader"))), "run.json");
  const Document document = DocumentOf(result);
  EXPECT_TRUE(Mentions(document.headlines[0].text, {"step takes 200 us", "100 us compute (50%)"}));
  EXPECT_TRUE(Mentions(HeadlinesOf(result), {"straggler", "train.py(7): sync", "DataLoader"}));
  for (const auto& [name, rows] : std::map<std::string, size_t>{{"steps", 2},
                                                                {"ranks", 2},
                                                                {"critical_path", 3},
                                                                {"critical_ops", 1},
                                                                {"call_sites", 1}}) {
    const Table& table = FindTable(document, name);
    ASSERT_EQ(table.rows.size(), rows) << name;
    EXPECT_EQ(table.rows[0].size(), table.columns.size()) << name;
  }
}

TEST(Cells, OfDifferentLibrariesStayApart) {
  Trace trace = AllReduces(1, {8, 8});
  trace.programs[0].calls[1].library = Library::kVllm;
  const Result result = ResultOf(trace, RecordingOf({{10, 30}}));
  ASSERT_EQ(result.collectives(0).sizes_size(), 2);
  EXPECT_FALSE(result.collectives(0).sizes(0).has_library());
  EXPECT_EQ(result.collectives(0).sizes(1).library(), "vllm");
  EXPECT_EQ(CellsOf(result).size(), 2);
  EXPECT_TRUE(Mentions(HeadlinesOf(result), {"75%", "vLLM"}));
}

}  // namespace
}  // namespace commreplay
