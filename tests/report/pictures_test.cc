#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "report/render/render.h"
#include "report/run/document.h"
#include "report/step/charts.h"
#include "report/step/summarise.h"
#include "tests/report/recorded_jobs.h"
#include "tests/support/harness.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using enum WorkKind;

std::string PageOf(const Result& result) {
  return Render(DocumentOf(result), DocumentFormat::kHtml);
}

std::vector<std::string> LabelsOf(const Chart& chart) {
  std::vector<std::string> labels;
  for (const BarChart::Bar& bar : std::get<BarChart>(chart.plot).bars) labels.push_back(bar.label);
  return labels;
}

TEST(Pictures, APageOpensOnTheRanksAndAStepWithItsCriticalPath) {
  const Result result = Recorded(DelayedBy(kHost, "<DataLoader>"));
  const std::vector<Chart> charts = StepCharts(result);
  ASSERT_EQ(charts.size(), 2);  // The steps are alike.
  const BarChart& ranks = std::get<BarChart>(charts[0].plot);
  EXPECT_EQ(ranks.bars.at(0).values, (std::vector<double>{200, 60, 120, 0, 0, 20}));
  EXPECT_EQ(ranks.bars.at(1).values, (std::vector<double>{200, 60, 0, 0, 0, 140}));

  const TimelineChart& timeline = std::get<TimelineChart>(charts[1].plot);
  const TimelineChart::Lane& first = timeline.lanes.at(timeline.path.at(0).lane.value());
  EXPECT_EQ(first.group + " " + first.name, "rank 1 host");
  EXPECT_EQ(first.labels.at(0).text, "<DataLoader>");
  EXPECT_EQ(timeline.path.back().time.high, 200);

  const std::string page = PageOf(result);
  EXPECT_LT(page.find("A step takes"), page.find("<figure"));
  EXPECT_LT(page.find("<figure"), page.find("<dl>"));
  EXPECT_FALSE(Contains(page, "<DataLoader>"));
  EXPECT_EQ(page, PageOf(ParseResult(ToJson(result), "run.json")));
}

TEST(Pictures, ARunStandsBesideItsRecordingOnOneAxis) {
  const Step fast = {{kCompute, 100}, {kCall, 30}};
  const Trace changed = JobOf({{fast, fast}, {fast, fast}}, WorkSource::kCpuProfile);
  Result result = ResultOf(changed, Paced(changed),
                           {.recorded = SummariseRecordedStep(DelayedBy(kHost, "load"), {})});
  result.mutable_step_time_range_us()->set_low(110);
  result.mutable_step_time_range_us()->set_high(130);
  const std::vector<Chart> charts = StepCharts(result);
  ASSERT_EQ(charts.size(), 3);
  EXPECT_EQ(LabelsOf(charts[0]), (std::vector<std::string>{"recorded", "replayed"}));
  EXPECT_TRUE(Mentions(PageOf(result), {">200 us<", ">130 us (110 us to 130 us)<"}));
  EXPECT_EQ(std::get<TimelineChart>(charts[1].plot).end, 200);
  EXPECT_EQ(std::get<TimelineChart>(charts[2].plot).end, 130);
  EXPECT_EQ(std::get<TimelineChart>(charts[2].plot).axis_end, 200);
}

TEST(Pictures, OnlyAJobThatRanHasARecordedStep) {
  Trace trace = DelayedBy(kHost, "load");
  EXPECT_EQ(SummariseRecordedStep(trace, 1).value().step_breakdown().exposed_us(), 30);
  EXPECT_FALSE(SummariseRecordedStep(trace, 2));
  for (RankTrace& rank : trace.ranks) rank.times.clear();
  EXPECT_FALSE(SummariseRecordedStep(trace, {}));
}

TEST(Pictures, RanksThatLookAlikeShareABarAndManyStepsAreAveraged) {
  Result result;
  result.mutable_breakdown()->set_span_us(1);
  for (int32_t index = 0; index < 1000; ++index) {
    results::Breakdown parts;
    parts.set_span_us(10);
    parts.set_compute_us(index == 5 ? 18 : 2);
    parts.set_step(index);
    parts.set_rank(index);
    *result.add_breakdown_by_step() = parts;
    if (index < 100 && index != 50) *result.add_breakdown_by_rank() = parts;
  }
  const std::vector<Chart> charts = StepCharts(result);
  EXPECT_EQ(LabelsOf(charts.at(0)),
            (std::vector<std::string>{"ranks 0-4", "rank 5", "ranks 6-49", "ranks 51-99"}));
  const BarChart& steps = std::get<BarChart>(charts.at(1).plot);
  EXPECT_EQ(steps.bars.size(), 63);
  EXPECT_EQ(steps.bars[0].label, "steps 0-15");
  EXPECT_EQ(steps.bars[0].values[0], 3);
}

TEST(Pictures, ATimelineThatWasEditedStillDraws) {
  Result result = Recorded(DelayedBy(kHost, "load"));
  results::StepTimeline& timeline = *result.mutable_step_timeline();
  timeline.mutable_lanes(0)->clear_busy_us();
  timeline.mutable_lanes(1)->set_kind("later");
  timeline.mutable_critical_path(0)->set_kind("later");
  timeline.mutable_critical_path(1)->set_rank(77);
  timeline.set_duration_us(0);
  const std::string page = PageOf(result);
  EXPECT_TRUE(Contains(page, "rank 77"));
  EXPECT_FALSE(Contains(page, "nan\"") || Contains(page, "inf\""));
}

TEST(Pictures, ChartsWithNothingToCompareAreLeftOut) {
  const auto traffic = [](std::vector<double> bytes) {
    return SaysSomething({.plot = HeatMap{.column_labels = {"0", "1"},
                                          .row_labels = {"0", "1"},
                                          .values = std::move(bytes),
                                          .of_pairs = true}});
  };
  EXPECT_FALSE(traffic({0, 8, 8, 0}));
  EXPECT_TRUE(traffic({0, 8, 0, 0}));
  EXPECT_TRUE(traffic({90, 8, 8, 90}));  // Of bins of ranks.
  const std::string page = PageOf(ResultOf(AllReduces(2, {8}), RecordingOf({{5}, {5}})));
  EXPECT_FALSE(Contains(page, "<figure"));
}

}  // namespace
}  // namespace commreplay
