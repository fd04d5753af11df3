#include <fmt/core.h>

#include "report/nccl_tests/results.h"
#include "tests/support/harness.h"
#include "tests/support/seeds.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::string_view kHeading = R"(# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5 iters: 20 agg iters: 1
#  Rank  0 Group  0 Pid  11 on left device  0 [0x10] NVIDIA H100
#  Rank  1 Group  0 Pid  12 on left device  1 [0x11] NVIDIA H100
#  Rank  2 Group  0 Pid  13 on right device  0 [0x10] NVIDIA H100
#  Rank  3 Group  0 Pid  14 on right device  1 [0x11] NVIDIA H100
left:11:11 [0] NCCL INFO NCCL_ALGO set by environment to Ring.
NCCL version 2.26.6+cuda12.8
#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
)";
constexpr std::string_view kRows =
    "  1000000  250000  float  sum  -1  40.00  25.00  37.50  0  41.00  24.39  36.59  0\n"
    "  2000000  500000  float  sum  -1  50.00  40.00  60.00  0  51.00  39.22  58.82  0\n";
constexpr std::string_view kEnding = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 48.2\n";

const LogAssumptions kAllReduceOnFour{Op::kAllReduce, 4};

std::string WholeLog() { return fmt::format("{}{}{}", kHeading, kRows, kEnding); }

std::string Replaced(std::string text, std::string_view part, std::string_view by) {
  for (size_t at = 0; (at = text.find(part, at)) != text.npos; at += by.size()) {
    text.replace(at, part.size(), by);
  }
  return text;
}

Result OnlyRun(std::string_view log, const LogAssumptions& assumed = {}) {
  KeepAsSeed(log);
  const std::vector<Result> runs = ResultsOfNcclTestsLog(log, assumed);
  EXPECT_EQ(runs.size(), 1);
  return runs.at(0);
}

TEST(NcclTests, ShowsHostsThatHoldUnequalNumbersOfRanks) {
  const Result result = OnlyRun(Replaced(WholeLog(), "13 on right", "13 on left"));
  EXPECT_EQ(result.environment().topology(), "1x3+1x1");
  EXPECT_EQ(result.environment().gpus_per_node(), 3);
}

TEST(NcclTests, ReadsOutOfPlaceTimesAndWhereTheyWereMeasured) {
  const Result result = OnlyRun(WholeLog());
  EXPECT_EQ(result.status(), "ok");
  EXPECT_EQ(result.mode(), "chained");
  EXPECT_EQ(result.environment().topology(), "2x2");
  EXPECT_EQ(result.environment().versions().at("nccl"), "2.26.6");
  EXPECT_EQ(result.environment().settings().at("NCCL_ALGO"), "Ring");
  EXPECT_EQ(result.notes_size(), 0);
  const Cell& cell = result.collectives(0).sizes(1);
  EXPECT_EQ(cell.bytes(), 2e6);
  EXPECT_EQ(cell.group_size(), 4);
  EXPECT_EQ(cell.latency_us().p50(), 50);
  EXPECT_DOUBLE_EQ(cell.busbw_gbps(), 60);
}

TEST(NcclTests, PrefixesAndLineEndsChangeNothing) {
  const std::string log = WholeLog();
  for (const char* prefix : {"[1,0]<stdout>:", " 0: ", "2026-01-02T03:04:05Z ", "> "}) {
    std::string pasted = "$ mpirun -np 4 ...\r\n";
    for (const std::string_view line : Split(log, '\n')) {
      pasted += fmt::format("{} {}\r\n\r\n", prefix, line);
    }
    Result result = OnlyRun(pasted);
    result.mutable_environment()->clear_started_at();
    EXPECT_EQ(ToJson(result), ToJson(OnlyRun(log))) << prefix;
  }
}

TEST(NcclTests, ReadsOlderLayoutsAndRowsWithoutAHeader) {
  for (const char* log : {"# size count type time algbw busbw error time algbw busbw error\n"
                          "4096 1024 float 7.5 0.55 0.82 N/A 9 1 1 N/A\n",
                          "# size count type root time algbw busbw error time algbw busbw error\n"
                          "4096 1024 float 0 7.5 0.55 0.82 0e+00 9 1 1 0e+00\n",
                          "4096 1024 float sum 7.5 0.55 0.82 2e-07 9 1 1 2e-07\n",
                          "4096 1024 float sum -1 7.5 0.55 0.82 0 9 1 1 0\n",
                          "4096 1024 float sum -1 7.5 0.55 0.82 0 9 1 1",
                          "waiting\r4096 1024 float sum -1 7.5 0.55 0.82 0 9 1 1 0\rdone"}) {
    EXPECT_EQ(OnlyRun(log, kAllReduceOnFour).collectives(0).sizes(0).latency_us().p50(), 7.5)
        << log;
  }
}

TEST(NcclTests, JoinsARowThatNcclsMessagesPart) {
  const Result result =
      OnlyRun(fmt::format("{}  8  2  float  sum  -1left:11:11 [0] NCCL INFO Channel 00 : 0 -> 1\n"
                          "  21.50  0.00  0.00  0  22.00  0.00  0.00  0\n{}",
                          kHeading, kEnding));
  EXPECT_EQ(result.collectives(0).sizes(0).latency_us().p50(), 21.5);
}

TEST(NcclTests, AsksForWhatATableDoesNotTellAndDoubtsAWrongAnswer) {
  EXPECT_TRUE(Mentions(ErrorOf([] { ResultsOfNcclTestsLog(kRows, {}); }),
                       {"line 1", "--assume-op", "--assume-ranks"}));
  EXPECT_EQ(CountOfNotes(NotesOf(OnlyRun(kRows, kAllReduceOnFour)), NoteId::kBusBandwidthMisfit),
            0);
  EXPECT_EQ(CountOfNotes(NotesOf(OnlyRun(kRows, {Op::kAllReduce, 8})), NoteId::kBusBandwidthMisfit),
            1);
  EXPECT_EQ(OnlyRun(WholeLog(), {Op::kBroadcast, 8}).collectives(0).op(), "all_reduce");
}

TEST(NcclTests, AGathersElementCountGivesTheRanks) {
  const Result result =
      OnlyRun("4096 64 float none -1 8 0.51 0.48 0 8 0.51 0.48 0\n", {Op::kAllGather});
  EXPECT_EQ(result.world_size(), 16);
  EXPECT_EQ(result.collectives(0).in_bytes().max(), 256);
}

TEST(NcclTests, ARepeatedTableIsARerunAndAnotherOpIsNot) {
  EXPECT_EQ(ResultsOfNcclTestsLog(WholeLog() + WholeLog(), {}).size(), 2);
  std::string other = WholeLog();
  other.replace(other.find("all_reduce"), std::string_view("all_reduce").size(), "sendrecv");
  EXPECT_EQ(OnlyRun(WholeLog() + other, {.ranks = 4}).collectives_size(), 3);
}

TEST(NcclTests, ASendHasOnlyAnInputAndAReceiveOnlyAnOutput) {
  const Result result = OnlyRun(Replaced(WholeLog(), "all_reduce", "sendrecv"), {.ranks = 4});
  const OpSummary& send = result.collectives(0);
  const OpSummary& recv = result.collectives(1);
  EXPECT_EQ(send.in_bytes().max(), 2e6);
  EXPECT_FALSE(send.has_out_bytes());
  EXPECT_FALSE(recv.has_in_bytes());
  EXPECT_EQ(recv.out_bytes().max(), 2e6);
}

TEST(NcclTests, CountsWhatItLeavesOut) {
  const Notes notes = NotesOf(OnlyRun(
      fmt::format("{}0 0 float sum -1 0.2 0 0 0 0.2 0 0 0\n{}4000000 1000000 float sum -1 6",
                  kHeading, kRows)));
  EXPECT_EQ(CountOfNotes(notes, NoteId::kEmptyRows), 1);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kGarbledRows), 1);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kTableCut), 1);
}

TEST(NcclTests, TellsHowARunFailed) {
  const auto status_after = [](std::string_view ending) {
    return std::string(OnlyRun(fmt::format("{}{}{}", kHeading, kRows, ending)).status());
  };
  EXPECT_EQ(status_after("# Out of bounds values : 4 FAILED\n"), "wrong data");
  EXPECT_EQ(status_after("left: Test NCCL failure common.cu:1 'internal error'\n"), "failed");
  EXPECT_EQ(status_after("*** STEP 1.0 CANCELLED DUE TO TIME LIMIT ***\n"), "timed out");
  EXPECT_EQ(OnlyRun(kHeading).status(), "incomplete");
}

TEST(NcclTests, ARunFailedEvenIfNoClosingLineSaysSo) {
  const auto status_of = [](std::string_view max_bytes, std::string_view last_line) {
    std::string log = fmt::format("{}{}{}", kHeading, kRows, last_line);
    log.replace(log.find("8 step"), 1, max_bytes);
    return std::string(OnlyRun(log).status());
  };
  EXPECT_EQ(status_of("3999999", ""), "ok");
  EXPECT_EQ(status_of("4000000", ""), "incomplete");
  EXPECT_EQ(status_of("4000000", kEnding), "ok");
  EXPECT_EQ(status_of("4000000", "# Reducing maxBytes to 3000000 due to memory limitation"), "ok");
  EXPECT_EQ(status_of("8", "srun: error: left: task 1: Killed"), "failed");
  EXPECT_EQ(status_of("8", "4096 1024 float sum -1 7.5 0.55 0.82 0 9 1 1 12"), "wrong data");
  EXPECT_EQ(status_of("8", "4096 1024 float sum -1 7.5 0.55 0.82 0 9 1 1 N/A"), "ok");
}

TEST(NcclTests, CountsRowsOfAnUnknownType) {
  const Result result = OnlyRun(
      fmt::format("{}{}64 128 f4e2m1 sum -1 8 1 1 0 8 1 1 0\n{}", kHeading, kRows, kEnding));
  EXPECT_EQ(CountOfNotes(NotesOf(result), NoteId::kUnknownTypeRows, "f4e2m1"), 1);
}

TEST(NcclTests, ARunThatDiedBetweenTablesIsARunOfItsOwn) {
  const auto statuses = [](const std::string& log, const LogAssumptions& assumed = {}) {
    std::vector<std::string> all;
    for (const Result& run : ResultsOfNcclTestsLog(log, assumed)) all.emplace_back(run.status());
    return Join(all, ", ");
  };
  const std::string death =
      "srun: error: left: task 1: Killed\nsrun: error: left: task 0: Killed\n";
  EXPECT_EQ(statuses(WholeLog() + death + WholeLog()), "ok, failed, ok");
  EXPECT_EQ(statuses(death + std::string(kRows), kAllReduceOnFour), "failed, ok");
  EXPECT_EQ(statuses(Replaced(WholeLog(), "0 OK", "4 FAILED") + death), "wrong data");
  EXPECT_EQ(statuses("srun: error: WARNING: Multiple leaf switches\n" + WholeLog()), "ok");
  EXPECT_EQ(statuses(death), "");
}

TEST(NcclTests, ColoursAndNonBreakingSpacesChangeNothing) {
  const std::string plain = ToJson(OnlyRun(WholeLog()));
  EXPECT_EQ(ToJson(OnlyRun(Replaced(WholeLog(), " ", "\u00A0"))), plain);
  EXPECT_EQ(ToJson(OnlyRun(Replaced(WholeLog(), "\n", "\x1B[0m\n\x1B[1;32m") + "\x1B[")), plain);
}

TEST(NcclTests, RefusesATableWithoutAReadableRow) {
  const auto error = [](std::string_view rows, std::string_view ending = kEnding) {
    return ErrorOf([&] { OnlyRun(fmt::format("{}{}{}", kHeading, rows, ending)); });
  };
  const std::string commas = Replaced(std::string(kRows), ".", ",");
  EXPECT_TRUE(Mentions(error(commas), {"line 10", "40,00", "decimal commas"}));
  EXPECT_TRUE(Mentions(error(commas, ""), {"line 10", "decimal commas"}));
  const std::string csv = "4096,1024,float,sum,-1,7.5,0.55,0.82,0,9,1,1,0\n";
  EXPECT_TRUE(Mentions(error(csv), {"line 10", "4096,1024", "with spaces"}));
  EXPECT_TRUE(Mentions(error("0 0 float sum -1 0.2 0 0 0 0.2 0 0 0\n"), {"no row", "0 bytes"}));
  EXPECT_TRUE(Mentions(error(""), {"line 1", "no row"}));
  const Result mixed = OnlyRun(fmt::format("{}{}{}{}", kHeading, csv, kRows, kEnding));
  EXPECT_EQ(CountOfNotes(NotesOf(mixed), NoteId::kGarbledRows), 1);
}

TEST(NcclTests, TheBandwidthsExposeAShortenedListOfRanks) {
  const std::string log = fmt::format(
      "{}2000000 500000 float sum -1 50 40.00 75.00 0 50 40.00 75.00 0\n{}", kHeading, kEnding);
  const Result result = OnlyRun(log, {.ranks = 16});
  EXPECT_EQ(result.world_size(), 16);
  EXPECT_DOUBLE_EQ(result.collectives(0).sizes(0).busbw_gbps(), 75);
  EXPECT_FALSE(result.environment().has_nodes());
  EXPECT_TRUE(Mentions(ErrorOf([&] { OnlyRun(log); }), {"on 4 ranks", "--assume-ranks"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { OnlyRun(log, {.ranks = 8}); }), {"does not fit"}));
  EXPECT_EQ(OnlyRun(WholeLog(), {.ranks = 16}).world_size(), 4);
}

TEST(NcclTests, KeepsOneReduction) {
  const std::string rows =
      "4096 1024 float prod -1 30 0 0 0 30 0 0 0\n4096 1024 float sum -1 10 0 0 0 10 0 0 0\n"
      "4096 1024 float max -1 20 0 0 0 20 0 0 0\n";
  const Result sum = OnlyRun(rows, kAllReduceOnFour);
  EXPECT_EQ(sum.collectives(0).sizes(0).latency_us().max(), 10);
  EXPECT_EQ(CountOfNotes(NotesOf(sum), NoteId::kOtherReductionRows, "sum"), 2);
  const Result first = OnlyRun(Replaced(rows, "sum", "avg"), kAllReduceOnFour);
  EXPECT_EQ(first.collectives(0).sizes(0).latency_us().min(), 30);
  EXPECT_EQ(first.environment().settings().at("--op"), "prod");
}

TEST(NcclTests, RefusesAnImpossibleTime) {
  EXPECT_TRUE(
      Mentions(ErrorOf([] { OnlyRun("\n8 2 float sum -1 -3 0 0 0 1 0 0 0", kAllReduceOnFour); }),
               {"line 2", "-3"}));
}

}  // namespace
}  // namespace commreplay
