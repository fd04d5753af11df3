#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "report/run/document.h"
#include "report/run/parts.h"
#include "report/step/charts.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

constexpr size_t kMostLines = 8;  // As many as there are colours.
constexpr size_t kMostPoints = 400;
constexpr int kMostBars = 12;

Chart TimeChart(const Result& result) {
  BarChart chart{.x = {"time per rank", Unit::kMicroseconds}};
  bool any_split = false;
  bool any_unsplit = false;
  for (const OpSummary& op : result.collectives()) {
    if (!op.has_time_per_rank_us()) continue;
    double unsplit_us =
        op.time_per_rank_us() - op.transfer_per_rank_us() - op.waiting_per_rank_us();
    if (unsplit_us < 1e-6 * op.time_per_rank_us()) unsplit_us = 0;  // Only rounding.
    chart.bars.push_back(
        {op.op(), {op.transfer_per_rank_us(), op.waiting_per_rank_us(), unsplit_us}});
    any_split = any_split || op.has_waiting_per_rank_us();
    any_unsplit = any_unsplit || unsplit_us > 0;
  }
  if (any_split) {
    chart.series = {"transfer", "waiting for other ranks"};
    chart.hues = {HueOf(TimeKind::kTransfer), HueOf(TimeKind::kWaiting),
                  HueOf(TimeKind::kCommunication)};
    if (any_unsplit) chart.series.emplace_back("not timed on every member");
  } else {
    for (BarChart::Bar& bar : chart.bars) bar.values = {bar.values.back()};
  }
  return {"Time in calls, by op", "", std::move(chart)};
}

Chart LatencyChart(const Result& result) {
  RangeChart chart{.x = {"latency", Unit::kMicroseconds, true}};
  const auto add = [&](std::string label, const Distribution& of, size_t series) {
    chart.ranges.push_back(
        {std::move(label), of.p50(), {of.p50(), of.p95()}, Interval{of.min(), of.max()}, series});
  };
  for (const OpSummary& op : result.collectives()) {
    if (!op.has_latency_us()) continue;
    add(op.op(), op.latency_us(), 1);
    if (op.skew_us().max() == 0) continue;
    add("shortest", op.min_latency_us(), 0);
    chart.series = {"an operation's shortest call",
                    result.has_rank() ? "this rank's" : "its longest"};
  }
  if (chart.series.empty()) {
    for (RangeChart::Range& range : chart.ranges) range.series = 0;
  }
  return {"Latency distributions",
          "The mark is p50, the box reaches p95, and the line runs from min to max.",
          std::move(chart)};
}

// Every op's histogram spans the same sizes, so that they can be compared.
void AddHistograms(const Result& result, std::vector<Chart>& charts) {
  std::map<double, double> bins;
  for (const OpSummary& op : result.collectives()) {
    for (const results::SizeBin& bin : op.histogram()) bins[bin.min_bytes()] = 0;
  }
  if (const auto least = bins.lower_bound(1); least != bins.end()) {
    for (double bytes = least->first; bytes < bins.rbegin()->first; bytes *= 2) bins[bytes] = 0;
  }
  for (const OpSummary& op : result.collectives()) {
    if (op.histogram().empty()) continue;
    std::map<double, double> counts = bins;
    for (const results::SizeBin& bin : op.histogram()) counts[bin.min_bytes()] = bin.count();
    Histogram histogram{"size, up to twice the label", {"operations", Unit::kCount}};
    for (const auto& [bytes, count] : counts) histogram.bins.push_back({FormatBytes(bytes), count});
    charts.push_back({"Sizes of " + op.op(), "", std::move(histogram)});
  }
}

std::vector<LineChart::Point> Thinned(const std::vector<LineChart::Point>& points) {
  std::vector<LineChart::Point> kept;
  const size_t every = points.size() / kMostPoints + 1;
  for (size_t index = 0; index < points.size(); index += every) kept.push_back(points[index]);
  return kept;
}

// A bandwidth leaves out waiting, so the latency's range fits it only where there is little.
std::optional<Interval> BandwidthRangeOf(const Cell& cell) {
  constexpr double kMostWaitingShare = 0.1;
  const results::Range& range_us = cell.latency_range_us();
  const double latency_us = cell.latency_us().p50();
  if (range_us.low() <= 0 || cell.skew_us().p50() > kMostWaitingShare * latency_us) {
    return std::nullopt;
  }
  return Interval{cell.busbw_gbps() * latency_us / range_us.high(),
                  cell.busbw_gbps() * latency_us / range_us.low()};
}

Chart BandwidthChart(const Result& result) {
  struct Line {
    LineChart::Series series;
    double time_us = 0;
  };
  std::map<std::string, Line> by_name;
  bool any_bound = false;
  bool any_range = false;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) {
      if (!cell.has_busbw_gbps() || cell.bytes() == 0) continue;
      Cell kind;
      kind.set_dtype(cell.dtype());
      if (cell.has_group_size()) kind.set_group_size(cell.group_size());
      if (cell.has_group_stride()) kind.set_group_stride(cell.group_stride());
      Line& line = by_name[fmt::format("{} {}", op.op(), Describe(kind))];
      line.series.points.push_back({cell.bytes(), cell.busbw_gbps(), BandwidthRangeOf(cell)});
      any_range = any_range || line.series.points.back().range;
      line.time_us += cell.time_per_rank_us();
      any_bound = any_bound || cell.bandwidth_is_lower_bound();
    }
  }
  std::multimap<double, LineChart::Series, std::greater<>> by_time;
  for (const auto& [name, line] : by_name) {
    by_time.emplace(line.time_us, LineChart::Series{name, Thinned(line.series.points)});
  }
  LineChart chart{{"size", Unit::kBytes, true}, {"bus bandwidth", Unit::kGigabytesPerSecond}};
  for (auto& [time_us, series] : by_time) {
    if (chart.series.size() < kMostLines) chart.series.push_back(std::move(series));
  }
  std::string caption =
      any_bound ? "Some or all of these are lower bounds; the table by size marks them. " : "";
  if (any_range) caption += "80% of real runs should fall within the bands. ";
  if (by_time.size() > kMostLines) {
    caption += fmt::format("The costliest {} of {} kinds are drawn.", kMostLines, by_time.size());
  }
  return {"Bandwidth against size", caption, std::move(chart)};
}

Chart TrafficChart(const Result& result) {
  const results::Traffic& traffic = result.traffic();
  HeatMap map{.x_label = "to rank",
              .y_label = "from rank",
              .value = {"sent in one pass", Unit::kBytes},
              .values = {traffic.bytes().begin(), traffic.bytes().end()},
              .of_pairs = true};
  for (int32_t bin = 0; bin < traffic.bins(); ++bin) {
    map.row_labels.push_back(RanksOfBin(result, bin));
  }
  map.column_labels = map.row_labels;
  // On an even scale, a pipeline's or a data-parallel group's traffic would vanish beside the rest.
  const double most =
      map.values.empty() ? 0 : *std::max_element(map.values.begin(), map.values.end());
  map.value.logarithmic = std::any_of(map.values.begin(), map.values.end(),
                                      [&](double bytes) { return bytes > 0 && bytes < most / 16; });
  std::string caption = "A collective counts as a direct exchange between its members.";
  if (traffic.calls_left_out() > 0) {
    caption += fmt::format(" Left out, with unknown sizes, peers or splits: {}.",
                           Plural(static_cast<int64_t>(traffic.calls_left_out()), "call"));
  }
  return {"Traffic between ranks", caption, std::move(map)};
}

Chart StragglersChart(const Result& result) {
  BarChart chart{.x = {"waiting caused in one pass", Unit::kMicroseconds}};
  if (result.mode() == Name(Mode::kDrained)) return {.plot = chart};
  for (const results::Straggler& straggler : result.stragglers()) {
    if (std::ssize(chart.bars) == kMostBars) break;
    chart.bars.push_back(
        {fmt::format("rank {}", straggler.rank()), {straggler.waiting_caused_us()}});
  }
  std::string caption = "Summed over the ranks that waited.";
  if (result.stragglers_size() > kMostBars) {
    caption += fmt::format(" The costliest {} of {} are drawn.", kMostBars,
                           Plural(result.stragglers_size(), "rank"));
  }
  return {"Stragglers", caption, std::move(chart)};
}

Chart PassesChart(const Result& result) {
  LineChart chart{{"pass", Unit::kId}, {"time", Unit::kMicroseconds}};
  std::vector<LineChart::Point> points;
  for (const double time_us : result.pass_total_time_us()) {
    points.push_back({static_cast<double>(points.size()), time_us});
  }
  if (points.size() > 1) chart.series.push_back({"", Thinned(points)});
  return {"Time of each pass", "", std::move(chart)};
}

}  // namespace

std::vector<Chart> RunCharts(const Result& result) {
  std::vector<Chart> charts = StepCharts(result);
  for (const auto make :
       {TimeChart, LatencyChart, BandwidthChart, TrafficChart, StragglersChart, PassesChart}) {
    charts.push_back(make(result));
  }
  AddHistograms(result, charts);
  return charts;
}

}  // namespace commreplay
