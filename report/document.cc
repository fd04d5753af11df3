#include "report/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// Three significant digits, or all those before the point.
std::string FormatPlain(double number) {
  const double size = std::abs(number);
  if (size >= 1e15 || (size > 0 && size < 0.9995)) return fmt::format("{:.3g}", number);
  if (size >= 99.95 || size == 0) return FormatCount(std::llround(number));
  return fmt::format("{:.{}f}", number, size >= 9.995 ? 1 : 2);
}

bool HasContrast(const Histogram& histogram) {
  return std::ranges::count_if(histogram.bins, [](const auto& bin) { return bin.value != 0; }) > 1;
}

bool HasContrast(const BarChart& chart) {
  return chart.bars.size() > 1 || (!chart.bars.empty() && chart.bars.front().range);
}

bool HasContrast(const RangeChart& chart) {
  return chart.ranges.size() > (chart.guides.empty() ? 1 : 0);
}

bool HasContrast(const LineChart& chart) {
  size_t points = 0;
  for (const LineChart::Series& series : chart.series) points += series.points.size();
  return points > 1;
}

bool HasContrast(const HeatMap& map) {
  constexpr double kLeastVisibleRatio = 1.02;
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (size_t index = 0; index < map.values.size(); ++index) {
    most = std::max(most, map.values[index]);
    const bool with_itself = map.of_pairs && index % (map.column_labels.size() + 1) == 0;
    if (!with_itself) least = std::min(least, map.values[index]);
  }
  return most > least * kLeastVisibleRatio;
}

bool HasContrast(const TimelineChart& chart) { return !chart.lanes.empty(); }

}  // namespace

bool SaysSomething(const Chart& chart) {
  return std::visit([](const auto& plot) { return HasContrast(plot); }, chart.plot);
}

std::string FormatNumber(double number, Unit unit) {
  switch (unit) {
    case Unit::kId:
      return fmt::format("{:.0f}", number);
    case Unit::kCount:
      if (number != std::floor(number) || std::abs(number) >= 1e15) return FormatPlain(number);
      return FormatCount(std::llround(number));
    case Unit::kBytes:
      return FormatBytes(number);
    case Unit::kMicroseconds:
      return FormatMicroseconds(number);
    case Unit::kGigabytesPerSecond:
      if (number <= 0 || number >= 0.9995) return FormatPlain(number) + " GB/s";
      return number >= 0.9995e-3 ? FormatPlain(number * 1e3) + " MB/s"
                                 : FormatPlain(number * 1e6) + " kB/s";
    case Unit::kShare:
      return fmt::format("{:.1f}%", number * 100);
    case Unit::kChange:
      return fmt::format("{:+.1f}%", number * 100);
    case Unit::kRatio:
      return fmt::format("{:.2f}x", number);
    case Unit::kFootnote:
      return number != 0 ? "*" : "";
    default:
      return FormatPlain(number);
  }
}

std::string FormatValue(const Value& value, Unit unit) {
  if (const auto* number = std::get_if<double>(&value)) return FormatNumber(*number, unit);
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "-";
}

const Table& FindTable(const Document& document, std::string_view name) {
  if (name.empty()) name = document.default_table;
  std::vector<std::string> names;
  for (const Table& table : document.tables) {
    if (name.empty() || table.name == name) return table;
    names.push_back(table.name);
  }
  throw Error("--table {}: this report has no such table; it has {}", name, Join(names, ", "));
}

}  // namespace commreplay
