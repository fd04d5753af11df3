#include "report/render/svg/bars.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "report/render/svg/canvas.h"

namespace commreplay {
namespace {

constexpr double kTallestSequence = 200;
constexpr double kThinnestWithFigures = 16;

// Where each of a bar's values begins and ends. Negative ones stack to the left.
std::vector<Interval> Stack(const BarChart::Bar& bar) {
  std::vector<Interval> segments;
  Interval reached;
  for (const double value : bar.values) {
    double& end = value < 0 ? reached.low : reached.high;
    segments.push_back({end, end + value});
    end += value;
  }
  return segments;
}

double TotalOf(const BarChart::Bar& bar) {
  return std::accumulate(bar.values.begin(), bar.values.end(), 0.0);
}

std::string FigureOf(const BarChart::Bar& bar, Unit unit) {
  std::string total = FormatNumber(TotalOf(bar), unit);
  if (!bar.range) return total;
  return fmt::format("{} ({} to {})", total, FormatNumber(bar.range->low, unit),
                     FormatNumber(bar.range->high, unit));
}

void DrawBar(const BarChart& chart, const BarChart::Bar& bar, const Scale& x, Interval y,
             bool with_figures, Canvas& canvas) {
  const std::vector<Interval> segments = Stack(bar);
  const double total = TotalOf(bar);
  for (size_t series = 0; series < segments.size(); ++series) {
    const double value = bar.values[series];
    if (value == 0) continue;
    const std::string name = series < chart.series.size() ? " " + chart.series[series] : "";
    const Box box{x(segments[series].low), y.low, x(segments[series].high), y.high};
    const Hue hue = HueOf(series, chart.hues);
    canvas.Rectangle(box, ColourOf(hue),
                     fmt::format("{}: {}{}", bar.label, FormatNumber(value, chart.x.unit), name));
    if (with_figures && value < total) {
      canvas.TextWithin(box, hue, fmt::format("{:.0f}%", 100 * value / total));
    }
  }
  double end = x(total);
  if (bar.range) {
    // Under the bar, where it hides no figure.
    canvas.Stroke(fmt::format("M{:.1f} {:.1f}v6m0-3H{:.1f}m0-3v6", x(bar.range->low), y.high,
                              x(bar.range->high)),
                  1.5);
    end = std::max(end, x(bar.range->high));
  }
  if (with_figures) {
    canvas.Text(end + 5, (y.low + y.high) / 2, Canvas::kStart, FigureOf(bar, chart.x.unit));
  }
}

}  // namespace

std::string DrawBars(const BarChart& chart, double width, std::string_view title) {
  if (chart.bars.empty()) return {};
  std::vector<std::string> labels;
  std::vector<std::string> figures;
  std::vector<double> ends = {0};
  for (const BarChart::Bar& bar : chart.bars) {
    labels.push_back(bar.label);
    figures.push_back(FigureOf(bar, chart.x.unit));
    for (const Interval segment : Stack(bar)) ends.push_back(segment.high);
    if (bar.range) ends.push_back(bar.range->high);
  }
  const auto rows = static_cast<double>(labels.size());
  double row_height = Canvas::kRowHeight;
  if (chart.in_sequence) row_height = std::min(row_height, kTallestSequence / rows);
  const bool with_figures = chart.with_figures && row_height >= kThinnestWithFigures;
  const Box plot{RowLabelWidth(labels), Canvas::kTop,
                 width - std::max(Canvas::kRightMargin, with_figures ? RowLabelWidth(figures) : 0),
                 Canvas::kTop + row_height * rows};
  Scale x(chart.x, ends, plot.left, plot.right);
  if (chart.with_figures) x.EndAt(*std::ranges::max_element(ends));
  Canvas canvas(width);
  canvas.LevelAxis(x, plot);
  canvas.LabelRows(labels, plot);
  // Thin bars touch, or the gaps between them would flicker.
  const double half_height = row_height > 6 ? 0.36 * row_height : 0.5 * row_height + 0.2;
  double y = plot.top + row_height / 2;
  for (const BarChart::Bar& bar : chart.bars) {
    DrawBar(chart, bar, x, {y - half_height, y + half_height}, with_figures, canvas);
    y += row_height;
  }
  return Legend(chart.series, chart.hues) + canvas.Finish(plot.bottom + Canvas::kAxisHeight, title);
}

}  // namespace commreplay
