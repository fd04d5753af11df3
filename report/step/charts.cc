#include "report/step/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "report/step/timeline_chart.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::Breakdown;
using Bar = BarChart::Bar;

constexpr size_t kMostStepBars = 64;
constexpr double kInvisibleShare = 0.001;

Bar BarOf(std::string label, const Breakdown& parts) {
  double unsplit_us = parts.exposed_us() - parts.exposed_transfer_us() - parts.exposed_waiting_us();
  if (unsplit_us < 1e-4 * parts.exposed_us()) unsplit_us = 0;  // Only rounding.
  return {std::move(label),
          {parts.compute_us(), parts.exposed_transfer_us(), parts.exposed_waiting_us(), unsplit_us,
           parts.memory_us(), parts.idle_us()}};
}

// Its legend names only the parts that some bar has.
BarChart StackedPlot(const Result& result, std::string axis, std::vector<Bar> bars) {
  const bool is_inferred = result.work_source() == Name(WorkSource::kInferred);
  const bool is_on_cpus = result.work_source() == Name(WorkSource::kCpuProfile);
  BarChart plot{
      .x = {std::move(axis), Unit::kMicroseconds},
      .series = {is_inferred ? "between calls" : "compute", "exposed transfer", "exposed waiting",
                 "exposed communication", "copies", is_on_cpus ? "outside operators" : "idle"},
      .bars = std::move(bars),
      .hues = {HueOf(TimeKind::kCompute), HueOf(TimeKind::kTransfer), HueOf(TimeKind::kWaiting),
               HueOf(TimeKind::kCommunication), HueOf(TimeKind::kCopy),
               is_on_cpus ? HueOf(TimeKind::kHost) : Hue::kPaleGrey},
      .with_figures = true,
      .in_sequence = true};
  for (size_t part = 0; part < plot.series.size(); ++part) {
    if (std::ranges::all_of(plot.bars, [&](const Bar& bar) { return bar.values[part] == 0; })) {
      plot.series[part].clear();
    }
  }
  return plot;
}

bool LookAlike(const Breakdown& a, const Breakdown& b) {
  return std::ranges::equal(BarOf("", a).values, BarOf("", b).values, [&](double x, double y) {
    return std::abs(x - y) <= kInvisibleShare * a.span_us();
  });
}

// "rank 3" or "ranks 0-7".
std::string Numbered(std::string_view noun, int32_t first, int32_t last) {
  return first == last ? fmt::format("{} {}", noun, first)
                       : fmt::format("{}s {}-{}", noun, first, last);
}

int32_t LastRankOf(const Breakdown& entry) { return std::max(entry.rank(), entry.last_rank()); }

// Neighbours that look alike share a bar, as most of a simulation's ranks do.
std::vector<Bar> RankBars(const Result& result) {
  std::vector<Bar> bars;
  const auto& entries = result.breakdown_by_rank();
  for (int first = 0, last = 0; first < entries.size(); first = ++last) {
    while (last + 1 < entries.size() && entries[last + 1].rank() - 1 == LastRankOf(entries[last]) &&
           LookAlike(entries[first], entries[last + 1])) {
      ++last;
    }
    bars.push_back(
        BarOf(Numbered("rank", entries[first].rank(), LastRankOf(entries[last])), entries[first]));
  }
  return bars;
}

// Of many steps, neighbours share a bar, which is their mean. None if all steps look alike.
std::vector<Bar> StepBars(const Result& result) {
  const auto& steps = result.breakdown_by_step();
  if (std::ranges::all_of(steps,
                          [&](const Breakdown& step) { return LookAlike(steps[0], step); })) {
    return {};
  }
  std::vector<Bar> bars;
  const auto per_bar = static_cast<int>((steps.size() - 1) / kMostStepBars + 1);
  for (int first = 0; first < steps.size(); first += per_bar) {
    const int count = std::min(per_bar, steps.size() - first);
    Bar mean = BarOf(Numbered("step", steps[first].step(), steps[first + count - 1].step()), {});
    for (int index = first; index < first + count; ++index) {
      std::ranges::transform(
          mean.values, BarOf("", steps[index]).values, mean.values.begin(),
          [&](double sum_us, double time_us) { return sum_us + time_us / count; });
    }
    bars.push_back(std::move(mean));
  }
  return bars;
}

bool HasRange(const results::Range& range) { return range.high() > range.low(); }

// The mean step or else the pass, under the recording's if there is one.
Chart MeanChart(const Result& result) {
  const results::RecordedStep& recorded = result.recorded();
  const bool by_step =
      result.has_step_breakdown() && (!result.has_recorded() || recorded.has_step_breakdown());
  std::vector<Bar> bars;
  if (result.has_recorded()) {
    bars.push_back(BarOf("recorded", by_step ? recorded.step_breakdown() : recorded.breakdown()));
  }
  bars.push_back(BarOf(result.source(), by_step ? result.step_breakdown() : result.breakdown()));
  const results::Range& range =
      by_step ? result.step_time_range_us() : result.total_time_range_us();
  std::string caption = result.breakdown_by_rank_size() > 1 ? "The mean over ranks. " : "";
  if (HasRange(range)) {
    bars.back().range = {range.low(), range.high()};
    caption += "80% of real runs should fall on the line under the bar.";
  }
  return {result.has_recorded() ? "Before and after" : "Where the time goes", caption,
          StackedPlot(result, by_step ? "time of the mean step" : "time of the whole pass",
                      std::move(bars))};
}

// At most two lead, side by side.
std::vector<Chart> BreakdownCharts(const Result& result) {
  std::vector<Chart> charts;
  std::vector<Bar> ranks = RankBars(result);
  if (result.has_recorded() || ranks.size() < 2 || HasRange(result.total_time_range_us())) {
    charts.push_back(MeanChart(result));
  }
  if (ranks.size() > 1) {
    const int steps = result.breakdown_by_step_size();
    charts.push_back(
        {"Where each rank's time goes", "Communication is exposed while no compute runs beside it.",
         StackedPlot(result,
                     steps > 1 ? "time of the whole pass, with " + Plural(steps, "step")
                               : "time of the whole pass",
                     std::move(ranks))});
  }
  if (std::vector<Bar> steps = StepBars(result); steps.size() > 1) {
    charts.push_back({"Step by step",
                      result.breakdown_by_rank_size() > 1 ? "The mean over ranks." : "",
                      StackedPlot(result, "time of a step", std::move(steps))});
  }
  for (size_t index = 0; index < charts.size(); ++index) charts[index].leads = index < 2;
  charts.front().wide = charts.size() == 1;
  return charts;
}

Chart OneStepChart(const results::StepTimeline& timeline, std::string_view source,
                   double axis_end_us) {
  TimelineChart plot = PlotOf(timeline);
  plot.axis_end = axis_end_us;
  return {.title = fmt::format(
              "{} as {}: {}",
              timeline.has_step() ? fmt::format("Step {}", timeline.step()) : "The whole pass",
              source, FormatMicroseconds(timeline.duration_us())),
          .plot = std::move(plot),
          .leads = true,
          .wide = true};
}

std::string TimelineCaption(const Result& result) {
  std::set<int32_t> drawn;
  for (const results::StepTimeline::Lane& lane : result.step_timeline().lanes()) {
    drawn.insert(lane.rank());
  }
  std::string caption = "The critical path is the chain of work that sets the time.";
  if (result.breakdown_by_step_size() > 1) caption += " This step has the median length.";
  if (std::ssize(drawn) < result.world_size()) {
    caption +=
        fmt::format(" It shows {} of {}.", drawn.size(), Plural(result.world_size(), "rank"));
  }
  return caption + " Pale stretches are only partly busy.";
}

}  // namespace

std::vector<Chart> StepCharts(const Result& result) {
  if (result.breakdown().span_us() <= 0) return {};
  std::vector<Chart> charts = BreakdownCharts(result);
  const results::StepTimeline& before = result.recorded().step_timeline();
  const results::StepTimeline& after = result.step_timeline();
  if (after.lanes().empty()) return charts;
  double axis_end_us = after.duration_us();
  if (!before.lanes().empty() && before.has_step() == after.has_step()) {
    axis_end_us = std::max(axis_end_us, before.duration_us());
    charts.push_back(OneStepChart(before, Name(Source::kRecorded), axis_end_us));
  }
  charts.push_back(OneStepChart(after, result.source(), axis_end_us));
  charts.back().caption = TimelineCaption(result);
  return charts;
}

Hue HueOf(TimeKind kind) {
  constexpr std::array<Hue, kTimeKinds> kHues = {Hue::kSky,    Hue::kBlue, Hue::kGreen,   Hue::kRed,
                                                 Hue::kYellow, Hue::kPink, Hue::kPaleGrey};
  return kHues.at(static_cast<size_t>(kind));
}

}  // namespace commreplay
