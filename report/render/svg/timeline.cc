#include "report/render/svg/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "report/render/svg/canvas.h"

namespace commreplay {
namespace {

constexpr double kSpanHeight = 13;
constexpr double kLaneHeight = 17;  // The path runs in the room under the spans.
constexpr double kGroupGap = 7;
constexpr double kThinnestSpan = 0.5;
constexpr double kFaintest = 0.2;

bool StartsGroup(const TimelineChart& chart, size_t lane) {
  return lane == 0 || chart.lanes[lane].group != chart.lanes[lane - 1].group;
}

std::vector<double> TopsOfLanes(const TimelineChart& chart) {
  std::vector<double> tops;
  for (size_t lane = 0; lane < chart.lanes.size(); ++lane) {
    tops.push_back(lane == 0
                       ? Canvas::kTop
                       : tops.back() + kLaneHeight + (StartsGroup(chart, lane) ? kGroupGap : 0));
  }
  return tops;
}

void DrawLane(const TimelineChart& chart, const TimelineChart::Lane& lane, const Scale& x,
              double top, Canvas& canvas) {
  const auto box_of = [&](Interval time) {
    return Box{x(time.low), top, x(time.high), top + kSpanHeight};
  };
  const auto length_of = [&](Interval time) {
    return FormatNumber(time.high - time.low, chart.x.unit);
  };
  canvas.Text(x.from() - 6, top + kSpanHeight / 2, Canvas::kEnd, lane.name);
  canvas.Rectangle(box_of({0, chart.end}), kInk, {}, 0.04);
  for (const auto& [time, series, density] : lane.spans) {
    // A span too thin to see is drawn wider, and as much fainter.
    Box box = box_of(time);
    const double filled = density * std::min(1.0, (box.right - box.left) / kThinnestSpan);
    box.right = std::max(box.right, box.left + kThinnestSpan);
    canvas.Rectangle(box, ColourOf(HueOf(series, chart.hues)),
                     fmt::format("{}: {}", chart.series.at(series), length_of(time)),
                     std::max(kFaintest, filled));
  }
  for (const auto& [time, series, text] : lane.labels) {
    const Box box = box_of(time);
    const Hue hue = HueOf(series, chart.hues);
    canvas.Rectangle(box, ColourOf(hue),
                     fmt::format("{}, {}: {}", text, chart.series.at(series), length_of(time)));
    canvas.Line({box.left, box.top, box.left, box.bottom}, "#fff");
    canvas.TextWithin(box, hue, text);
  }
}

// A thick line under what is on the path, and a thin one where it changes lanes.
void DrawPath(const TimelineChart& chart, const Scale& x, const std::vector<double>& tops,
              Canvas& canvas) {
  std::string along;
  std::string across;
  std::string last_end;
  for (const auto& [time, lane] : chart.path) {
    if (!lane) {
      last_end.clear();
      continue;
    }
    const double y = tops.at(*lane) + kSpanHeight + 1.5;
    along += fmt::format("M{:.1f} {:.1f}H{:.1f}", x(time.low), y, x(time.high));
    if (!last_end.empty()) across += fmt::format("M{}L{:.1f} {:.1f}", last_end, x(time.low), y);
    last_end = fmt::format("{:.1f} {:.1f}", x(time.high), y);
  }
  canvas.Stroke(along, 2.5);
  canvas.Stroke(across, 0.6);
}

}  // namespace

std::string DrawTimeline(const TimelineChart& chart, double width, std::string_view title) {
  if (chart.lanes.empty()) return {};
  // The least margins keep the axes of two timelines in line.
  std::vector<std::string> groups = {"rank 0000"};
  std::vector<std::string> names = {"compute"};
  for (const TimelineChart::Lane& lane : chart.lanes) {
    if (!lane.name.empty()) groups.push_back(lane.group);  // Else it has the name's room too.
    names.push_back(lane.name);
  }
  const std::vector<double> tops = TopsOfLanes(chart);
  const Box plot{RowLabelWidth(groups) + RowLabelWidth(names), Canvas::kTop,
                 width - Canvas::kRightMargin, tops.back() + kLaneHeight};
  Scale x(chart.x, std::array{chart.axis_end}, plot.left, plot.right);
  x.EndAt(chart.axis_end);
  Canvas canvas(width);
  canvas.LevelAxis(x, plot);
  for (size_t lane = 0; lane < chart.lanes.size(); ++lane) {
    if (StartsGroup(chart, lane)) {
      canvas.Heading(0, tops[lane] + kSpanHeight / 2, chart.lanes[lane].group);
    }
    DrawLane(chart, chart.lanes[lane], x, tops[lane], canvas);
  }
  DrawPath(chart, x, tops, canvas);
  const double axis_height = Canvas::kAxisHeight / (chart.x.label.empty() ? 2 : 1);
  return Legend(chart.series, chart.hues, chart.path_name) +
         canvas.Finish(plot.bottom + axis_height + 2, title);
}

}  // namespace commreplay
