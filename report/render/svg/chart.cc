#include "report/render/svg/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "report/render/svg/bars.h"
#include "report/render/svg/canvas.h"
#include "report/render/svg/timeline.h"

namespace commreplay {
namespace {

constexpr double kRight = Canvas::kWidth - Canvas::kRightMargin;
constexpr double kTop = Canvas::kTop;
constexpr double kRowHeight = Canvas::kRowHeight;
constexpr double kValueLabelWidth = 84;

std::vector<std::string> LabelsOf(const auto& items) {
  std::vector<std::string> labels;
  labels.reserve(items.size());
  for (const auto& item : items) labels.push_back(item.label);
  return labels;
}

std::string Draw(const Histogram& histogram, std::string_view title) {
  if (histogram.bins.empty()) return {};
  const Box plot{kValueLabelWidth, kTop, kRight, 150};
  std::vector<double> values;
  for (const Histogram::Bin& bin : histogram.bins) values.push_back(bin.value);
  const Scale y(histogram.y, values, plot.bottom, plot.top);
  Canvas canvas;
  canvas.UprightAxis(y, plot);
  canvas.LabelColumns(LabelsOf(histogram.bins), plot);
  canvas.Text((plot.left + plot.right) / 2, plot.bottom + 30, Canvas::kMiddle, histogram.x_label);
  const double slot = (plot.right - plot.left) / static_cast<double>(values.size());
  const double half_width = std::min(0.42 * slot, 28.0);
  double x = plot.left + slot / 2;
  for (const auto& [label, value] : histogram.bins) {
    if (value != 0) {
      canvas.Rectangle({x - half_width, std::min(y(value), y(0) - 1), x + half_width, y(0)},
                       ColourOf(Hue::kBlue),
                       fmt::format("{}: {}", label, FormatNumber(value, histogram.y.unit)));
    }
    x += slot;
  }
  return canvas.Finish(plot.bottom + Canvas::kAxisHeight, title);
}

std::vector<Hue> HuesOf(const std::vector<Tone>& tones) {
  constexpr std::array kHues = {Hue::kGrey, Hue::kBlue, Hue::kYellow, Hue::kRed};
  std::vector<Hue> hues;
  hues.reserve(tones.size());
  for (const Tone tone : tones) hues.push_back(kHues.at(static_cast<size_t>(tone)));
  return hues;
}

std::string Draw(const RangeChart& chart, std::string_view title) {
  if (chart.ranges.empty()) return {};
  const std::vector<std::string> labels = LabelsOf(chart.ranges);
  const Box plot{RowLabelWidth(labels), kTop, kRight,
                 kTop + kRowHeight * static_cast<double>(labels.size())};
  const std::vector<Hue> hues = HuesOf(chart.tones);
  std::vector<double> values = chart.guides;
  for (const RangeChart::Range& range : chart.ranges) {
    const Interval outer = range.whiskers.value_or(range.box);
    values.insert(values.end(), {range.mark, outer.low, outer.high});
  }
  const Scale x(chart.x, values, plot.left, plot.right);
  const auto show = [&](double value) { return FormatNumber(value, chart.x.unit); };
  Canvas canvas;
  canvas.LevelAxis(x, plot);
  canvas.LabelRows(labels, plot);
  for (const double guide : chart.guides) {
    canvas.Line({x(guide), plot.top, x(guide), plot.bottom}, kInk, /*dashed=*/true);
  }
  double y = plot.top + kRowHeight / 2;
  for (const auto& [label, mark, box, whiskers, series] : chart.ranges) {
    const std::string tip =
        fmt::format("{}: {} ({} to {})", label, show(mark), show(box.low), show(box.high));
    const std::string_view colour = ColourOf(HueOf(series, hues));
    if (whiskers) canvas.Line({x(whiskers->low), y, x(whiskers->high), y}, colour);
    canvas.Rectangle({x(box.low) - 3, y - 5, x(box.high) + 3, y + 5}, colour, tip);
    canvas.Rectangle({x(mark) - 1, y - 8, x(mark) + 1, y + 8}, kInk, tip);
    y += kRowHeight;
  }
  return Legend(chart.series, hues) + canvas.Finish(plot.bottom + Canvas::kAxisHeight, title);
}

// A band through the points that have a range, and whiskers if those are few.
void DrawRanges(const LineChart::Series& line, size_t series, const Scale& x, const Scale& y,
                Canvas& canvas) {
  constexpr size_t kMostWhiskers = 8;
  std::vector<Box> spans;
  for (const LineChart::Point& point : line.points) {
    if (!point.range || !x.Shows(point.x)) continue;
    spans.push_back({x(point.x), y(point.range->high), x(point.x), y(point.range->low)});
  }
  if (spans.size() <= kMostWhiskers) {
    for (const Box& span : spans) canvas.Line(span, ColourOf(HueOf(series)));
  }
  if (spans.size() < 2) return;
  std::string corners;
  for (const Box& span : spans) corners += fmt::format("{:.1f},{:.1f} ", span.left, span.top);
  std::ranges::reverse(spans);
  for (const Box& span : spans) corners += fmt::format("{:.1f},{:.1f} ", span.left, span.bottom);
  canvas.Band(corners, series);
}

std::string Draw(const LineChart& chart, std::string_view title) {
  constexpr size_t kMostMarkers = 64;  // On one line. More would hide it, and swell the page.
  std::vector<double> xs;
  std::vector<double> ys;
  std::vector<std::string> names;
  for (const LineChart::Series& series : chart.series) {
    names.push_back(series.name);
    for (const LineChart::Point& point : series.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
      if (point.range) ys.insert(ys.end(), {point.range->low, point.range->high});
    }
  }
  if (xs.empty()) return {};
  const Box plot{kValueLabelWidth, kTop, kRight, 220};
  const Scale x(chart.x, xs, plot.left, plot.right);
  const Scale y(chart.y, ys, plot.bottom, plot.top);
  Canvas canvas;
  canvas.LevelAxis(x, plot);
  canvas.UprightAxis(y, plot);
  for (size_t index = 0; index < chart.series.size(); ++index) {
    DrawRanges(chart.series[index], index, x, y, canvas);
  }
  for (size_t index = 0; index < chart.series.size(); ++index) {
    const auto& [name, points] = chart.series[index];
    std::string corners;
    for (const LineChart::Point& point : points) {
      if (!x.Shows(point.x) || !y.Shows(point.y)) continue;
      corners += fmt::format("{:.1f},{:.1f} ", x(point.x), y(point.y));
      if (points.size() > kMostMarkers) continue;
      canvas.Marker(
          x(point.x), y(point.y), index,
          fmt::format("{} at {}: {}", name.empty() ? chart.y.label : name,
                      FormatNumber(point.x, chart.x.unit), FormatNumber(point.y, chart.y.unit)));
    }
    canvas.Polyline(corners, index);
  }
  return MarkerLegend(names) + canvas.Finish(plot.bottom + Canvas::kAxisHeight, title);
}

// From pale yellow to dark blue. It darkens steadily, so it reads in any colour vision.
std::string HeatColour(double fraction) {
  constexpr std::array<std::array<double, 3>, 4> kStops = {
      {{244, 232, 140}, {110, 196, 170}, {34, 118, 178}, {12, 30, 90}}};
  const double place = fraction * (kStops.size() - 1);
  const size_t stop = std::min(static_cast<size_t>(place), kStops.size() - 2);
  std::string colour = "#";
  for (size_t channel = 0; channel < 3; ++channel) {
    const double level = std::lerp(kStops[stop][channel], kStops[stop + 1][channel],
                                   place - static_cast<double>(stop));
    colour += fmt::format("{:02x}", std::lround(level));
  }
  return colour;
}

// A few tiny values must not use up the colours, so a logarithmic key has a floor.
Scale HeatScale(const HeatMap& map) {
  constexpr double kWidestRatio = 4096;
  std::vector<double> values = map.values;
  if (map.value.logarithmic) {
    const double floor = *std::max_element(values.begin(), values.end()) / kWidestRatio;
    for (double& value : values) value = value > 0 ? std::max(value, floor) : value;
  }
  return {map.value, values, 0, 1};
}

void DrawHeatKey(const Scale& heat, Box key, Canvas& canvas) {
  constexpr int kSteps = 32;
  const auto y = [&](double fraction) { return std::lerp(key.bottom, key.top, fraction); };
  for (int step = 0; step < kSteps; ++step) {
    canvas.Rectangle({key.left, y((step + 1.2) / kSteps), key.right, y(1.0 * step / kSteps)},
                     HeatColour((step + 0.5) / kSteps));
  }
  for (const Scale::Tick& tick : heat.ticks()) {
    const bool is_floor = heat.axis().logarithmic && &tick == heat.ticks().data();
    canvas.Text(key.right + 4, y(heat(tick.value)), Canvas::kStart,
                (is_floor ? "\u2264 " : "") + tick.label);
  }
  canvas.UprightText(Canvas::kWidth - 8, y(0.5), heat.axis().label);
}

std::string Draw(const HeatMap& map, std::string_view title) {
  constexpr size_t kMostTips = 4096;  // A tip doubles the bytes of a cell.
  if (map.values.empty()) return {};
  const size_t columns = map.column_labels.size();
  const auto rows = static_cast<double>(map.row_labels.size());
  const Box plot{RowLabelWidth(map.row_labels) + 16, kTop, Canvas::kWidth - 112,
                 kTop + std::clamp(rows * kRowHeight, 160.0, 340.0)};
  const Scale heat = HeatScale(map);
  const double width = (plot.right - plot.left) / static_cast<double>(columns);
  const double height = (plot.bottom - plot.top) / rows;
  Canvas canvas;
  canvas.Rectangle(plot, "#f3f4f6");
  for (size_t index = 0; index < map.values.size(); ++index) {
    const double value = map.values[index];
    if (value == 0 || !heat.Shows(value)) continue;
    const size_t row = index / columns;
    const size_t column = index % columns;
    const double x = plot.left + width * static_cast<double>(column);
    const double y = plot.top + height * static_cast<double>(row);
    const std::string tip =
        map.values.size() > kMostTips
            ? ""
            : fmt::format("{} {}, {} {}: {}", map.y_label, map.row_labels.at(row), map.x_label,
                          map.column_labels[column], FormatNumber(value, map.value.unit));
    // Cells overlap a little, or rounding would leave hairlines between them.
    canvas.Rectangle({x, y, x + width + 0.4, y + height + 0.4}, HeatColour(heat(value)), tip);
  }
  canvas.LabelRows(map.row_labels, plot);
  canvas.LabelColumns(map.column_labels, plot);
  canvas.UprightText(7, (plot.top + plot.bottom) / 2, map.y_label);
  canvas.Text((plot.left + plot.right) / 2, plot.bottom + 30, Canvas::kMiddle, map.x_label);
  DrawHeatKey(heat, {plot.right + 14, plot.top, plot.right + 26, plot.bottom}, canvas);
  return canvas.Finish(plot.bottom + Canvas::kAxisHeight, title);
}

}  // namespace

std::string DrawChart(const Chart& chart) {
  const double width = chart.wide ? Canvas::kWideWidth : Canvas::kWidth;
  return std::visit(
      [&]<typename Plot>(const Plot& plot) {
        if constexpr (std::is_same_v<Plot, BarChart>) {
          return DrawBars(plot, width, chart.title);
        } else if constexpr (std::is_same_v<Plot, TimelineChart>) {
          return DrawTimeline(plot, width, chart.title);
        } else {
          return Draw(plot, chart.title);
        }
      },
      chart.plot);
}

}  // namespace commreplay
