#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "report/plan/document.h"
#include "report/plan/settings.h"
#include "report/step/charts.h"

namespace commreplay {
namespace {

using results::Scenario;
using Scenarios = std::vector<const Scenario*>;

constexpr size_t kMostBars = 32;
constexpr size_t kMostLines = 8;  // As many as there are colours.

// `throughput` is the scenario's, in any unit.
Interval ThroughputRangeOf(const Scenario& scenario, double throughput) {
  const results::Range& range_us = scenario.step_time_range_us();
  if (range_us.low() <= 0) return {throughput, throughput};
  return {throughput * scenario.step_time_us() / range_us.high(),
          throughput * scenario.step_time_us() / range_us.low()};
}

Chart VerdictChart(const Scenarios& shown) {
  constexpr std::array kVerdicts = {kVerdictBest, kVerdictTooClose, kVerdictSlower};
  BarChart plot{.x = {"throughput, as a share of the best's", Unit::kShare},
                .series = {"best", "too close to tell from the best", "slower"},
                .hues = {Hue::kBlue, Hue::kSky, Hue::kGrey},
                .with_figures = true};
  for (const Scenario* scenario : shown) {
    const double throughput = scenario->relative_throughput();
    BarChart::Bar& bar = plot.bars.emplace_back(
        BarChart::Bar{scenario->name(), {}, ThroughputRangeOf(*scenario, throughput)});
    for (const char* verdict : kVerdicts) {
      bar.values.push_back(scenario->verdict() == verdict ? throughput : 0);
    }
  }
  return {.title = "Throughput",
          .caption =
              "80% of real runs should fall on the line under a bar. Scenarios share part of "
              "that error, so one may be slower although their lines overlap.",
          .plot = std::move(plot),
          .leads = true,
          .wide = true};
}

Chart TimeChart(const CapacityPlan& plan, const Scenarios& shown) {
  BarChart plot{.x = {fmt::format("time of a {}", StepOrPass(plan)), Unit::kMicroseconds},
                .with_figures = true};
  if (shown.front()->has_exposed_us()) {
    plot.series = {"compute, copies and idle", "exposed communication"};
    plot.hues = {HueOf(TimeKind::kCompute), HueOf(TimeKind::kCommunication)};
  }
  for (const Scenario* scenario : shown) {
    const results::Range& range_us = scenario->step_time_range_us();
    const double exposed_us = std::min(scenario->exposed_us(), scenario->step_time_us());
    plot.bars.push_back({scenario->name(),
                         {scenario->step_time_us() - exposed_us, exposed_us},
                         Interval{range_us.low(), range_us.high()}});
  }
  return {.title = "Where the time goes", .plot = std::move(plot), .leads = true, .wide = true};
}

Chart ScalingChart(const CapacityPlan& plan, const Scenarios& ranked) {
  const std::vector<ScenarioSetting> settings = SettingsOf(plan);
  LineChart plot{{"ranks", Unit::kCount, true},
                 {fmt::format("time of a {}", StepOrPass(plan)), Unit::kMicroseconds}};
  std::string caption = "A level line scales perfectly.";
  bool is_cut = false;
  for (const Scenario* scenario : ranked) {
    const std::string name = NameOf(*scenario, settings, Naming::kWhatIsListedButRanks);
    auto line = std::ranges::find(plot.series, name, &LineChart::Series::name);
    if (line == plot.series.end() && plot.series.size() == kMostLines) {
      is_cut = true;
      continue;
    }
    if (line == plot.series.end()) line = plot.series.insert(line, {name, {}});
    const results::Range& range_us = scenario->step_time_range_us();
    line->points.push_back({static_cast<double>(scenario->ranks()), scenario->step_time_us(),
                            Interval{range_us.low(), range_us.high()}});
  }
  for (LineChart::Series& line : plot.series) {
    std::ranges::sort(line.points, {}, &LineChart::Point::x);
  }
  if (is_cut) caption += fmt::format(" The best {} are drawn.", kMostLines);
  return {"Scaling", caption, std::move(plot)};
}

}  // namespace

std::vector<Chart> PlanCharts(const CapacityPlan& plan) {
  const Scenarios ranked = RankedScenarios(plan);
  if (ranked.empty()) return {};
  Scenarios shown = ranked;
  shown.resize(std::min(shown.size(), kMostBars));
  std::vector<Chart> charts = {VerdictChart(shown), TimeChart(plan, shown)};
  if (shown.size() < ranked.size()) {
    charts.front().caption +=
        fmt::format(" The best {} of {} are drawn.", kMostBars, ranked.size());
  }
  if (HasSeveralSizes(plan)) charts.push_back(ScalingChart(plan, ranked));
  return charts;
}

}  // namespace commreplay
