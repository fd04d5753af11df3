#include "report/compare/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/compare/headlines.h"
#include "report/traits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// The most important cells, in the order of the table.
std::vector<const Change*> CellsToDraw(const Comparison& comparison) {
  constexpr size_t kMostDrawn = 24;
  std::vector<const Change*> cells;
  for (const Change& cell : comparison.cells()) cells.push_back(&cell);
  std::stable_sort(cells.begin(), cells.end(), [](const Change* a, const Change* b) {
    return Importance(*a) > Importance(*b);
  });
  cells.resize(std::min(cells.size(), kMostDrawn));
  std::stable_sort(cells.begin(), cells.end(),
                   [](const Change* a, const Change* b) { return a->added_us() > b->added_us(); });
  return cells;
}

Tone ColourOf(std::string_view verdict) {
  if (verdict == Name(Verdict::kRegressed)) return Tone::kBad;
  if (verdict == Name(Verdict::kImproved)) return Tone::kGood;
  return verdict == Name(Verdict::kInconclusive) ? Tone::kWarning : Tone::kPlain;
}

Chart ChangeChart(const Comparison& comparison) {
  const bool prediction = comparison.has_prediction();
  RangeChart plot{.x = {prediction ? "error of the prediction" : "change in time", Unit::kChange},
                  .guides = {-comparison.threshold(), comparison.threshold()}};
  std::vector<const Change*> changes = CellsToDraw(comparison);
  changes.insert(changes.begin(), &comparison.overall());
  for (const Change* change : changes) {
    const double mark = prediction ? change->prediction_error() : change->change();
    RangeChart::Range range{NameOf(*change, comparison), mark, {mark, mark}};
    if (!prediction) {
      // A very wide interval would flatten the others.
      const double high = change->has_change_high() ? change->change_high() : mark + 1;
      range.box = {change->change_low(), std::min(high, mark + 1)};
      const auto series = std::find(plot.series.begin(), plot.series.end(), change->verdict());
      range.series = series - plot.series.begin();
      if (series == plot.series.end()) plot.series.emplace_back(change->verdict());
    }
    plot.ranges.push_back(std::move(range));
  }
  for (const std::string& verdict : plot.series) plot.tones.push_back(ColourOf(verdict));
  return {prediction ? "Error by cell" : "Change by cell",
          prediction ? "The cells that matter most. The lines mark the threshold."
                     : "The cells that matter most, with their intervals, cut at 100 points above "
                       "the change. The lines mark the threshold.",
          std::move(plot)};
}

Chart AddedTimeChart(const Comparison& comparison) {
  BarChart plot{.x = {"time added per rank and pass", Unit::kMicroseconds}};
  for (const Change* cell : CellsToDraw(comparison)) {
    plot.bars.push_back({NameOf(*cell, comparison), {cell->added_us()}});
  }
  return {"Where the time went", "", std::move(plot)};
}

// Both sides' latencies for each sweep of three sizes or more.
void AddSweepCharts(const Comparison& comparison, std::vector<Chart>& charts) {
  constexpr size_t kMostCharts = 8;
  std::map<CellKey, std::map<double, const Change*>> sweeps;
  for (const Change& cell : comparison.cells()) {
    CellKey sweep = KeyOf(cell.op(), cell);
    sweep.bytes.reset();
    if (cell.bytes() > 0) sweeps[sweep][cell.bytes()] = &cell;
  }
  for (const auto& [sweep, sizes] : sweeps) {
    if (sizes.size() < 3 || charts.size() == kMostCharts) continue;
    LineChart plot{{"size", Unit::kBytes, true},
                   {comparison.has_prediction() ? "median latency" : "mean time in a call",
                    Unit::kMicroseconds, true},
                   {{fmt::format("baseline ({})", comparison.baseline().source())},
                    {fmt::format("candidate ({})", comparison.candidate().source())}}};
    for (const auto& [bytes, cell] : sizes) {
      plot.series[0].points.push_back({bytes, cell->baseline_us()});
      plot.series[1].points.push_back({bytes, cell->candidate_us()});
    }
    charts.push_back({fmt::format("{}, {}, {}{}", sweep.op, sweep.dtype,
                                  Plural(sweep.group_size.value_or(0), "rank"),
                                  sweep.in_place ? ", in place" : ""),
                      "", std::move(plot)});
  }
}

}  // namespace

std::vector<Chart> ChartsOf(const Comparison& comparison) {
  if (!comparison.has_overall()) return {};
  std::vector<Chart> charts = {ChangeChart(comparison)};
  if (!comparison.has_prediction()) charts.push_back(AddedTimeChart(comparison));
  AddSweepCharts(comparison, charts);
  return charts;
}

}  // namespace commreplay
