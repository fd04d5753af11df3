// The layouts and files of every version of nccl-tests and rccl-tests.

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "report/load.h"
#include "report/nccl_tests/results.h"
#include "report/render/render.h"
#include "report/run/document.h"
#include "report/traits.h"
#include "tests/support/harness.h"
#include "tests/support/seeds.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::string_view kUsual = "time algbw busbw #wrong time algbw busbw #wrong";
constexpr std::string_view kPerIteration =
    "time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong i_min i_max i_p99 "
    "i_cv% timestamp";
constexpr std::string_view kEnding = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 9\n";

std::string Start(std::string_view program = "all_reduce") {
  return fmt::format(
      "# Collective test starting: {}_perf\n"
      "# nThread 1 nGpus 1 minBytes 1000 maxBytes 2000 step: 2(factor) agg iters: 1\n",
      program);
}

std::string Devices(std::string_view columns = kUsual, std::string_view host = "box") {
  return fmt::format(
      "#  Rank  0 Group  0 Pid 7 on {0} device  0 [0x10] H100\n"
      "#  Rank  1 Group  0 Pid 8 on {0} device  1 [0x11] H100\n"
      "#  size  count  type  redop  root  {1}\n",
      host, columns);
}

std::string SizeLine(int bytes, double time_us) {
  return fmt::format("{} {} float sum -1 {:.2f} 0.01 0.01 0 {:.2f} 0.01 0.01 0\n", bytes, bytes / 4,
                     time_us, time_us + 1);
}

std::string Log(std::string_view program, double time_us) {
  return Start(program) + Devices() + SizeLine(1000, time_us) + SizeLine(2000, time_us + 10) +
         std::string(kEnding);
}

// "ok: 40/41 50/51" for each run: its status, and each cell's time out of place and in place.
std::string Times(const std::string& text, const LogAssumptions& assumed = {}) {
  KeepAsSeed(text);
  std::vector<std::string> runs;
  for (const Result& run : ResultsOfNcclTestsLog(text, assumed)) {
    std::string& line = runs.emplace_back(fmt::format("{}:", run.status()));
    for (const OpSummary& summary : run.collectives()) {
      for (const Cell& cell : summary.sizes()) {
        line += fmt::format(" {}{}", cell.in_place() ? "/" : "", cell.latency_us().p50());
        if (cell.has_in_place_latency_us()) {
          line += fmt::format("/{}", cell.in_place_latency_us().p50());
        }
      }
    }
  }
  return Join(runs, "; ");
}

Result FirstRun(const std::string& text, const LogAssumptions& assumed = {}) {
  return ResultsOfNcclTestsLog(text, assumed).at(0);
}

TEST(NcclTestsLayouts, AMessageInsideAPieceShiftsNoColumn) {
  const auto parted = [](std::string_view first, std::string_view second) {
    return Times(
        fmt::format("{}{}1000 250 float sum -1 {}box:7:7 [0] NCCL INFO Connected\n {}\n{}{}",
                    Start(), Devices(), first, second, SizeLine(2000, 50), kEnding));
  };
  EXPECT_EQ(parted("40.25", "0.02 0.02 0 41.00 0.02 0.02 0"), "ok: 40.25/41 50/51");
  EXPECT_EQ(parted("40.25 0.02 0.02", "0 41.00 0.02 0.02 0"), "ok: 40.25/41 50/51");
  // The digits of "40" cannot be told from a host's, so the row is left out.
  EXPECT_EQ(parted("40", "0.02 0.02 0 41.00 0.02 0.02 0"), "ok: 50/51");
}

TEST(NcclTestsLayouts, AMessageMayFollowAnyPieceOfARow) {
  const std::vector<std::string> pieces = {"1000 250 float sum -1",  " 40.00 0.03 0.03 0",
                                           " 1.00 90.00 90.00 3.00", " 41.00 0.02 0.02 N/A",
                                           " 2.00 91.00 91.00 4.00", "  2026-01-02 03:04:05"};
  for (const char* message : {"box:7:7 [0] NCCL INFO Channel 00/02 : 0 1 2 3 4 5 6 7\n",
                              "3f2a:7:7 [0] NCCL INFO 4096 Bytes -> Algo 1 proto 0 time 7.5\n",
                              "\n[2026-01-02 03:04:05] box:7:7 [0] a.cc:1 NCCL WARN slow\n"}) {
    for (unsigned places = 0; places < 1U << pieces.size(); ++places) {
      std::string log = Start() + Devices(kPerIteration);
      for (size_t piece = 0; piece < pieces.size(); ++piece) {
        log += pieces[piece] + ((places >> piece & 1U) != 0 ? message : "");
      }
      EXPECT_EQ(Times(log + "\n" + std::string(kEnding)), "ok: 40/41") << log;
    }
  }
}

TEST(NcclTestsLayouts, WrongValuesCountInEveryLayout) {
  const auto status = [](std::string_view columns, std::string_view figures) {
    const std::string heading = columns.empty() ? "" : Devices(columns);
    return Times(fmt::format("{}1000 250 float sum -1 {}\n", heading, figures),
                 {Op::kAllReduce, 2});
  };
  const char* per_iteration = "40.0 1 1 0 39.0 44.0 44.0 2.1 41.0 1 1 7 39.0 44.0 44.0 2.1";
  EXPECT_EQ(status(kPerIteration, per_iteration), "wrong data: 40/41");
  EXPECT_EQ(status("", per_iteration), "wrong data: 40/41");
  EXPECT_EQ(status("", "40.0 1 1 1e+06 41.0 1 1 0"), "wrong data: 40/41");
  EXPECT_EQ(status("time algbw busbw #wrong", "40.0 1 1 7"), "wrong data: 40");
  EXPECT_EQ(status(kUsual, "40.0 1 1 7box:7:7 [0] NCCL INFO x\n41.0 1 1 0"), "wrong data: 40/41");
  const char* copies = "time algbw busbw copybw #wrong time algbw busbw copybw #wrong";
  EXPECT_EQ(status(copies, "40.0 1 1 9 0 41.0 1 1 9 0"), "ok: 40/41");
  EXPECT_EQ(status(copies, "40.0 1 1 9 0 41.0 1 1 9 2"), "wrong data: 40/41");
  const char* errors = "time algbw busbw error time algbw busbw error";
  EXPECT_EQ(status(errors, "40.0 1 1 2e+00 41.0 1 1 2e-07"), "ok: 40/41");
  EXPECT_EQ(status(errors, "40.0 1 1 2e+00* 41.0 1 1 2e-07"), "wrong data: 40/41");
}

TEST(NcclTestsLayouts, ATableOfInPlaceTimesSaysSo) {
  const std::string log = Start() + "#    in-place\n" + Devices("time algbw busbw #wrong") +
                          "1000 250 float sum -1 30.0 0.03 0.03 0\n" + std::string(kEnding);
  EXPECT_EQ(Times(log), "ok: /30");
  EXPECT_TRUE(Mentions(Render(DocumentOf(FirstRun(log)), DocumentFormat::kText), {"in place"}));
}

TEST(NcclTestsLayouts, TheFirstVersionsTimesAreMilliseconds) {
  const std::string row = "8000000 2000000 float sum 0.250 32.00 32.00 0e+00 0.5 16 16 0e+00\n";
  const std::string header = "# bytes N type op time algbw busbw res time algbw busbw res\n";
  EXPECT_EQ(Times(header + row, {Op::kAllReduce, 2}), "ok: 250/500");
  EXPECT_EQ(Times(row, {Op::kAllReduce, 2}), "ok: 250/500");
}

TEST(NcclTestsLayouts, CopiesThatPrintTogetherAreRunsOfTheirOwn) {
  const std::string ending(kEnding);
  const std::string rest = Devices() + SizeLine(1000, 40) + SizeLine(2000, 50) + ending;
  EXPECT_EQ(Times(Start() + Start() + rest + rest), "ok: 40/41 50/51; ok: 40/41 50/51");
  EXPECT_EQ(Times(Start() + Start() + rest), "incomplete:; ok: 40/41 50/51");
  EXPECT_EQ(Times(Start() + Devices() + SizeLine(1000, 7) + Start() + rest),
            "incomplete: 7/8; ok: 40/41 50/51");
}

// Two copies' lines in turn, of which the first takes 40 us.
std::string InTurn(double time_us, bool has_labels) {
  const std::string first = Log("all_reduce", 40);
  const std::string second = Log("all_reduce", time_us);
  std::string log;
  for (std::string_view a = first, b = second; !a.empty();) {
    log += fmt::format("{}{}\n", has_labels ? "0: " : "", TakeLine(a));
    log += fmt::format("{}{}\n", has_labels ? "1: " : "", TakeLine(b));
  }
  return log;
}

TEST(NcclTestsLayouts, CopiesThatPrintInTurnNeedLabelsIfTheirTimesDiffer) {
  EXPECT_EQ(Times(InTurn(80, true)), "ok: 40/41 50/51; ok: 80/81 90/91");
  EXPECT_TRUE(Mentions(ErrorOf([] { Times(InTurn(80, false)); }), {"line 1", "srun -l"}));
  const Result second = ResultsOfNcclTestsLog(InTurn(42, false), {}).at(1);
  EXPECT_EQ(CountOfNotes(NotesOf(second), NoteId::kCopiesInterleaved), 1);
}

TEST(NcclTestsLayouts, AListOfRanksThatEndsInDotsGivesNoSize) {
  std::string log = Log("broadcast", 40);
  log.insert(log.find("#  size"), "...\n");
  EXPECT_TRUE(Mentions(ErrorOf([&] { Times(log); }), {"--assume-ranks"}));
  EXPECT_EQ(FirstRun(log, {.ranks = 64}).world_size(), 64);
  log = Log("broadcast", 40);
  log.insert(log.find("#  Rank  1"), "...\n");
  EXPECT_EQ(FirstRun(log).world_size(), 2);
}

TEST(NcclTestsLayouts, OneUnknownTableIsLeftOutButItsFailureCounts) {
  const std::string log = Log("hypercube", 7) + Log("all_reduce", 40);
  EXPECT_EQ(Times(log), "ok: 40/41 50/51");
  EXPECT_EQ(Times(log, {Op::kBroadcast}), "ok: 40/41 50/51");
  EXPECT_EQ(CountOfNotes(NotesOf(FirstRun(log)), NoteId::kTableLeftOut, "hypercube"), 1);
  EXPECT_TRUE(Mentions(ErrorOf([] { Times(Log("hypercube", 7)); }), {"hypercube"}));
  EXPECT_EQ(Times(Log("all_reduce", 40) + Start("hypercube") + Devices() + SizeLine(1000, 7) +
                  "# Out of bounds values : 3 FAILED\n"),
            "ok: 40/41 50/51; wrong data:");
}

TEST(NcclTestsLayouts, AlltoallvHasCellsOfItsOwn) {
  const Result result = FirstRun(Log("alltoall", 40) + Log("alltoallv", 80));
  ASSERT_EQ(result.collectives(0).sizes_size(), 4);
  for (const Cell& cell : result.collectives(0).sizes()) {
    EXPECT_EQ(cell.uneven(), cell.latency_us().p50() >= 80);
  }
  EXPECT_EQ(CellsOf(result).size(), 4);
}

constexpr std::string_view kJson = R"({"version":3,"start_time":"now",
"args":["/opt/x_perf/all_reduce_perf","-g","2","-R2"],
"env":["HF_TOKEN=hunter2","NCCL_ALGO=Ring","NCCL_PLUGIN_TOKEN=hunter2"],"nccl_version":22902,
"config":{"nthreads":1,"ngpus":2,"blocking_collectives":"false",
"devices":[{"rank":0,"group":0,"hostname":"box","device_info":"H100"}]},
"results":[{"size":1000,"count":250,"type":"float","redop":"sum","root":"    -1",
"out_of_place":{"time":40.001,"alg_bw":0.025,"bus_bw":0.025,"nwrong":0.0},
"in_place":{"time":41.0,"alg_bw":0.024,"bus_bw":0.024,"nwrong":null}}],
"out_of_bounds":{"count":0,"okay":"true"}})";

TEST(NcclTestsJson, GivesTheRunAndNothingOfTheEnvironmentButNcclsSettings) {
  const std::string json(kJson);
  EXPECT_EQ(Times(json), "ok: 40.001/41");
  const Result result = FirstRun(json);
  EXPECT_EQ(result.environment().topology(), "1x2");
  EXPECT_EQ(result.environment().settings().at("NCCL_ALGO"), "Ring");
  EXPECT_EQ(result.environment().settings().at("--local_register"), "2");
  EXPECT_FALSE(Contains(ToJson(result), "hunter2"));
}

TEST(NcclTestsJson, NoCutFilePassesOrShowsTheEnvironment) {
  const TempFolder folder;
  for (size_t size = 0; size < kJson.find("\"okay\""); size += 7) {
    const LoadedResults loaded =
        LoadResults(std::vector{folder.Write("run.json", kJson.substr(0, size))});
    std::string output;
    for (const UnreadableFile& file : loaded.unreadable) output += file.reason;
    for (const LoadedResult& run : loaded.results) {
      EXPECT_NE(run.result.status(), "ok") << size;
      output += ToJson(run.result);
    }
    EXPECT_FALSE(output.empty() || Contains(output, "hunter2")) << output;
  }
}

TEST(NcclTestsJson, BesideItsOwnLogIsNoSecondRun) {
  const TempFolder folder;
  folder.Write("run.json", kJson);
  folder.Write("run.log", Start() + Devices() + SizeLine(1000, 40) + std::string(kEnding));
  const LoadedResults loaded = LoadResults(std::vector{folder.path()});
  ASSERT_EQ(loaded.results.size(), 1);
  EXPECT_EQ(CountOfNotes(NotesOf(loaded.results[0].result), NoteId::kSameRunTwice), 1);
  folder.Write("run.log", Start() + Devices() + SizeLine(1000, 40.5) + std::string(kEnding));
  EXPECT_EQ(LoadResults(std::vector{folder.path()}).results.size(), 2);
}

TEST(RcclRecords, TheCsvsRowsHaveAColumnThatItsHeaderLacks) {
  const std::string csv =
      "numCycle,collective,ranks,rankspernode,gpusperrank,size,type,redop,inplace,time,algbw,busbw,"
      "#wrong\n"
      "0,\"AllReduce\",1,2,2,2,1000000,\"float\",\"sum\",0,40.0,25.0,37.5,\"0\"\n"
      "0,\"AllReduce\",1,2,2,2,1000000,\"float\",\"sum\",1,50.0,20.0,30.0,\"N/A\"\n";
  EXPECT_EQ(Times(csv), "ok: 40/50");
  std::string with_returns = csv;
  std::ranges::replace(with_returns, '\n', '\r');
  EXPECT_EQ(Times(with_returns), "ok: 40/50");
  EXPECT_EQ(FirstRun(csv).world_size(), 4);
  EXPECT_FALSE(FirstRun(csv).environment().has_nodes());
  EXPECT_TRUE(Mentions(ErrorOf([&] { Times(csv + "0,\"AllReduce\",1"); }), {"line 4"}));
}

TEST(RcclRecords, JsonIsAListOrALineForEachRecord) {
  const auto record = [](int bytes, int wrong) {
    return fmt::format(
        R"({{"numCycle":0, "name":"Broadcast", "gpus":8, "size":{}, "type":"float", "redop":"none",)"
        R"( "inPlace":1, "time":30.0, "algBw":1.0, "busBw":1.0, "wrong":"{}"}})",
        bytes, wrong);
  };
  EXPECT_EQ(Times("[\n" + record(64, 0) + ",\n" + record(128, 0) + "\n]\n"), "ok: /30 /30");
  EXPECT_EQ(Times(record(64, 0) + "\n" + record(128, 5) + "\n"), "wrong data: /30 /30");
  EXPECT_TRUE(Mentions(ErrorOf([&] { Times("[\n" + record(64, 0) + ",\n"); }), {"ends early"}));
}

}  // namespace
}  // namespace commreplay
