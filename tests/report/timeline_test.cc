#include "report/run/timeline.h"

#include <fmt/core.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <string>
#include <vector>

#include "report/run/calls.h"
#include "tests/report/recorded_jobs.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using google::protobuf::Struct;

std::vector<Struct> SlicesIn(const std::string& path) {
  Struct timeline;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(ContentsOf(path), &timeline).ok());
  std::vector<Struct> slices;
  for (const auto& event : timeline.fields().at("traceEvents").list_value().values()) {
    const Struct& fields = event.struct_value();
    if (fields.fields().at("ph").string_value() == "X") slices.push_back(fields);
  }
  return slices;
}

double NumberIn(const Struct& slice, const std::string& key) {
  return slice.fields().at(key).number_value();
}

TEST(Timeline, CallsThatOverlapGetTracksOfTheirOwnAndNamesStayText) {
  Trace trace = AllReduces(2, {8, 8, 8, 8});
  trace.programs[0].calls[0].block = trace.blocks.Enter(kNoBlock, R"(say "hi" \)");
  const RankTimes times{.calls = {{1, 5000}, {2000, 1000}, {5001, 10}, {}}};
  const TempFolder folder;
  const std::string path = folder.PathOf("timeline.json");
  const Timings timings = ReplayOf(Mode::kChained, {{{times, times}}});
  EXPECT_EQ(WriteTimeline(MatchAsRecorded(trace), timings, /*only_rank=*/0, path).calls, 1);

  const std::vector<Struct> slices = SlicesIn(path);
  ASSERT_EQ(slices.size(), 3);
  EXPECT_EQ(NumberIn(slices[0], "ts"), 0.001);
  EXPECT_EQ(NumberIn(slices[0], "dur"), 5);
  EXPECT_NE(NumberIn(slices[1], "tid"), NumberIn(slices[0], "tid"));
  EXPECT_EQ(NumberIn(slices[2], "tid"), NumberIn(slices[0], "tid"));
  EXPECT_EQ(slices[0].fields().at("args").struct_value().fields().at("blocks").string_value(),
            R"(say "hi" \)");
}

// "rank name start+duration" for each slice of a category.
std::vector<std::string> SlicesOf(const std::string& category, const std::string& path) {
  std::vector<std::string> found;
  for (const Struct& slice : SlicesIn(path)) {
    if (slice.fields().at("cat").string_value() != category) continue;
    found.push_back(fmt::format("{} {} {:g}+{:g}", static_cast<int>(NumberIn(slice, "pid")),
                                slice.fields().at("name").string_value(), NumberIn(slice, "ts"),
                                NumberIn(slice, "dur")));
  }
  return found;
}

TEST(Timeline, HasARecordingsWorkAndStepsOnTheClockOfItsCalls) {
  using Slices = std::vector<std::string>;
  const MatchedTrace matched = MatchAsRecorded(DelayedBy(WorkKind::kCopy, "upload"));
  const TempFolder folder;
  const std::string path = folder.PathOf("timeline.json");
  WriteTimeline(matched, RecordedTimings(matched.trace), /*only_rank=*/1, path);
  EXPECT_EQ(SlicesOf("copy", path), (Slices{"1 upload 10+60", "1 upload 210+60"}));
  EXPECT_EQ(SlicesOf("compute", path), (Slices{"1 mm 70+100", "1 mm 270+100"}));
  EXPECT_EQ(SlicesOf("call", path), (Slices{"1 all_reduce 170+30", "1 all_reduce 370+30"}));
  EXPECT_EQ(SlicesOf("step", path), (Slices{"1 step 0 0+200", "1 step 1 200+200"}));
}

TEST(Timeline, PlaysTheWorkWithARunsCallsOnAsManyRanksAsFit) {
  using Slices = std::vector<std::string>;
  const Step step = {{WorkKind::kCall, 90}, {WorkKind::kCompute, 10, "mm"}};
  const MatchedTrace matched =
      MatchAsRecorded(JobOf({{step}, {step}, {step}, {step}}, WorkSource::kCpuProfile));
  Timings timings = ReplayOf(Mode::kPaced, {PassOf({{5}, {5}, {7}, {5}})});
  const TempFolder folder;
  const std::string path = folder.PathOf("timeline.json");
  EXPECT_EQ(WriteTimeline(matched, timings, {}, path, /*most_activities=*/4).work_of_ranks, 2);
  EXPECT_EQ(SlicesOf("compute", path), (Slices{"0 mm 5+10", "2 mm 7+10"}));
  EXPECT_EQ(SlicesOf("call", path).size(), 4);

  timings.mode = Mode::kChained;
  EXPECT_EQ(WriteTimeline(matched, timings, {}, path).work_of_ranks, 0);
  EXPECT_EQ(SlicesIn(path).size(), 4);
}

TEST(CallsTable, NamesPeersByRankAndHasEveryPass) {
  const Trace trace = TraceOf({{}, {SendTo(1, 64, 1)}, {RecvFrom(0, 64, 1)}}, {{{0}, {1, 2}}});
  const Timings timings =
      ReplayOf(Mode::kChained, {PassOf({{}, {5}, {7}}), PassOf({{}, {6}, {kUntimed}})});
  std::vector<Row> rows;
  ForPiecesOfCallsTable(MatchAsRecorded(trace), timings, {}, [&](const Table& piece) {
    rows.insert(rows.end(), piece.rows.begin(), piece.rows.end());
  });
  const auto column = [&](std::string_view key) {
    const std::vector<Column> columns = CallsTable().columns;
    size_t index = 0;
    while (columns.at(index).key != key) ++index;
    Row values;
    for (const Row& row : rows) values.push_back(row.at(index));
    return values;
  };
  EXPECT_EQ(column("pass"), (Row{0.0, 0.0, 1.0, 1.0}));
  EXPECT_EQ(column("peer"), (Row{2.0, 1.0, 2.0, 1.0}));
  EXPECT_EQ(column("in_bytes"), (Row{64.0, {}, 64.0, {}}));
  EXPECT_EQ(column("latency_us"), (Row{5.0, 7.0, 6.0, {}}));
}

}  // namespace
}  // namespace commreplay
