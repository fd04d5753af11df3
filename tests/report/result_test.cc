#include <google/protobuf/util/json_util.h>

#include "report/render/render.h"
#include "report/run/document.h"
#include "tests/report/timed_runs.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Never edit this file: every later version must open it as it is.
std::string VersionOne() { return ContentsOf(SourcePath("tests/fixtures/result_v1.json")); }

std::string Edited(std::string_view from, std::string_view to) {
  std::string json = VersionOne();
  return json.replace(json.find(from), from.size(), to);
}

std::string RefusalOf(const std::string& json) {
  return ErrorOf([&] { ParseResult(json, "run.json"); });
}

std::string TextOf(const Result& result) {
  return Render(DocumentOf(result), DocumentFormat::kText);
}

TEST(ResultJson, VersionOneOpensAndNoKeyOfItIsGone) {
  Result strictly;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(VersionOne(), &strictly).ok());
  const Result result = ParseResult(VersionOne(), "v1.json");
  EXPECT_EQ(result.collectives(0).sizes(0).latency_us().p50(), 400);
  EXPECT_EQ(result.environment().settings().at("NCCL_ALGO"), "Ring");
  EXPECT_EQ(ToJson(ParseResult(ToJson(result), "again.json")), ToJson(result));
}

TEST(ResultJson, NumbersAreNumbersZeroesAreKeptAndTheUnknownIsAbsent) {
  const std::string json = ToJson(ResultOf(AllReduces(2, {int64_t{5} << 32}), {}));
  EXPECT_TRUE(Mentions(json, {R"("format_version": 1)", R"("bytes": 21474836480)", R"("passes": 0)",
                              R"("blocks": [])"}));
  EXPECT_FALSE(Contains(json, R"("latency_us")") || Contains(json, R"("total_time_us")"));
}

TEST(ResultJson, MapsAreInOrderOfKey) {
  Result result;
  for (const char key : std::string("qwertyuiop")) {
    (*result.mutable_environment()->mutable_settings())[{'_', key}] = "";
  }
  const std::string json = ToJson(result);
  size_t previous = 0;
  for (const char key : std::string("eiopqrtuwy")) {
    const size_t place = json.find(std::string{'"', '_', key});
    EXPECT_GT(place, std::exchange(previous, place));
  }
}

TEST(ResultJson, UnknownKeysAreIgnoredAndANewerVersionIsRefused) {
  EXPECT_EQ(ParseResult(Edited(R"("mode")", R"("new": {"a": [1]}, "mode")"), "").mode(), "paced");
  EXPECT_TRUE(Mentions(RefusalOf(R"({"format_version": 2, "source": {"kind": 1}})"),
                       {"run.json", "version 2", "upgrade"}));
}

TEST(ResultJson, DamageIsRefusedByName) {
  const std::string whole = VersionOne();
  for (size_t size = 0; size + 2 < whole.size(); size += 37) {
    EXPECT_TRUE(Mentions(RefusalOf(whole.substr(0, size)), {"run.json", "damaged"}));
  }
  EXPECT_TRUE(Mentions(RefusalOf(Edited(": 1000,", R"(: "NaN",)")), {"total_time_us"}));
  EXPECT_TRUE(Mentions(RefusalOf(Edited(R"("p50": 400.0)", R"("p50": -4)")), {"p50", "-4"}));
  EXPECT_TRUE(Mentions(RefusalOf(Edited(R"("bins": 2)", R"("bins": 9)")), {"traffic"}));
  EXPECT_TRUE(Mentions(RefusalOf(Edited(R"("all_reduce",)", R"("mix",)")), {"mix"}));
  EXPECT_TRUE(Mentions(RefusalOf(Edited("replayed", "dreamt")), {"source"}));
}

TEST(ResultJson, IsRecognisedEvenIfTorn) {
  EXPECT_TRUE(LooksLikeResult(VersionOne().substr(0, 60)));
  EXPECT_TRUE(LooksLikeResult(R"({"blocks":[],"collectives":[{"count":1,"sizes":[)"));
  EXPECT_FALSE(LooksLikeResult(R"({"format_version": 1, "source": "kineto", "traceEvents": []})"));
  EXPECT_FALSE(LooksLikeResult(R"(# "source": "recorded")"));
}

TEST(RunDocument, TroubleComesFirstAndTheEnvironmentIsShown) {
  const Result result = ParseResult(VersionOne(), "v1.json");
  const Document document = DocumentOf(result);
  EXPECT_EQ(document.headlines[0].tone, Tone::kBad);
  EXPECT_TRUE(Mentions(document.headlines[0].text, {"timed out", "rank 1 did not finish"}));
  EXPECT_TRUE(Mentions(document.headlines[1].text, {"Slow", "rank 1"}));
  EXPECT_TRUE(
      Mentions(TextOf(result),
               {"500 us a step", "150 us of communication", "250 us overlaps", "recorded start",
                "1x2/d2", "nccl 2.21.5", "NCCL_ALGO=Ring", "Simple", "NVLink", "thermal", "Batches",
                "backward", "taken to be a sum. (2 times)"}));
}

TEST(RunDocument, WaitingAndItsCauseAreHeadlines) {
  const Result result = ResultOf(AllReduces(4, {64}), RecordingOf({{900}, {900}, {100}, {900}}));
  EXPECT_TRUE(Mentions(TextOf(result), {"! 86% of the all_reduce time is waiting for other ranks",
                                        "600 us waiting, 100 us transfer", "Rank 2 causes 100%"}));
  const Result even = ResultOf(AllReduces(2, {64}), RecordingOf({{100}, {101}}));
  EXPECT_FALSE(Contains(TextOf(even), "waiting for other ranks"));
}

TEST(RunDocument, ExplainsARankThatSeemsBusierThanThePassIsLong) {
  Result result = ResultOf(AllReduces(1, {8}), RecordingOf({{100}}));
  result.set_source("replayed");
  result.set_passes(5);
  EXPECT_FALSE(Contains(TextOf(result), "a median"));
  result.set_total_time_us(40);
  EXPECT_TRUE(Mentions(TextOf(result), {"takes 40.0 us", "for 100 us", "median"}));
}

TEST(RunDocument, CallsThatOverlapAreNotPassedOffAsTimeSpent) {
  Timings timings = RecordingOf({{100, 100, 10}});
  EXPECT_FALSE(Contains(TextOf(ResultOf(AllReduces(1, {8, 8, 8}), timings)), "side by side"));
  timings.passes[0].ranks[0].calls[1].start_ns = 20'000;
  EXPECT_TRUE(
      Mentions(TextOf(ResultOf(AllReduces(1, {8, 8, 8}), timings)),
               {"span 210 us", "communicates for 130 us", "side by side", "210 us per rank"}));
}

TEST(RunDocument, BriefTablesReadAsWholeOnesDo) {
  std::vector<int64_t> sizes_bytes;
  std::vector<int64_t> latencies_us;
  for (int64_t index = 0; index < 1500; ++index) {
    sizes_bytes.push_back(4 * index);
    latencies_us.push_back(1 + index * 7919 % 1000);
  }
  const Result result = ResultOf(AllReduces(1, sizes_bytes), RecordingOf({latencies_us}));
  const Document brief = DocumentOf(result, Tables::kBrief);
  EXPECT_LT(FindTable(brief, "sizes").rows.size(), 1500);
  for (const DocumentFormat format : {DocumentFormat::kText, DocumentFormat::kHtml}) {
    EXPECT_EQ(Render(brief, format), Render(DocumentOf(result), format));
  }
}

TEST(RunDocument, HostTimesAndLowerBoundsAreLabelled) {
  Timings timings = RecordingOf({{100}, {}});
  timings.clock = Clock::kHost;
  EXPECT_TRUE(Mentions(TextOf(ResultOf(AllReduces(2, {64}), timings)),
                       {"host times", "cannot be told from transfer", "* Lower bounds"}));
}

TEST(RunDocument, EveryResultHasTheSameTablesAndKeys) {
  const Document blank = DocumentOf(Result());
  Result result = ParseResult(VersionOne(), "v1.json");
  result.add_breakdown_by_step();
  result.add_breakdown_by_rank();
  result.add_call_sites();
  result.mutable_environment()->add_places();
  result.mutable_collectives(0)->mutable_sizes(0)->mutable_latency_range_us();
  result.mutable_critical_path()->add_by_kind();
  result.mutable_critical_path()->add_by_op();
  result.mutable_critical_path()->add_by_label();
  const Document full = DocumentOf(result);
  for (const Table& table : full.tables) {
    ASSERT_FALSE(table.rows.empty()) << table.name;
    EXPECT_EQ(table.rows[0].size(), table.columns.size()) << table.name;
    EXPECT_TRUE(Render(full, DocumentFormat::kCsv, table.name)
                    .starts_with(Render(blank, DocumentFormat::kCsv, table.name)));
  }
}

}  // namespace
}  // namespace commreplay
