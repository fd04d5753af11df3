#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "trace/base/notes.h"

namespace commreplay {

// What a report says, apart from how any format shows it. Every figure is final: renderers lay
// out and escape, and compute nothing. Any text may come from a user's file.

// How people are shown a number. CSV and TSV hold the bare number.
enum class Unit : uint8_t {
  kText,
  kId,                  // 16383: a rank, a layer, a step.
  kCount,               // 1,234,567
  kNumber,              // 1.88
  kBytes,               // 61.0 MiB
  kMicroseconds,        // 3.43 ms
  kGigabytesPerSecond,  // 187 GB/s
  kShare,               // 0.123 as 12.3%
  kChange,              // 0.123 as +12.3%
  kRatio,               // 2.10x
  kFootnote,            // 1 as *, which the caption explains, and 0 as nothing.
};

std::string FormatNumber(double number, Unit unit);

// Unknown, a number or text.
using Value = std::variant<std::monostate, double, std::string>;
using Row = std::vector<Value>;

inline Value KnownIf(bool known, double number) { return known ? Value(number) : Value(); }

// "-" if it is unknown.
std::string FormatValue(const Value& value, Unit unit);

// People are not shown a column that has no values. CSV and TSV hold every column.
struct Column {
  enum Shown : uint8_t {
    kAlways,
    kIfRoom,    // Text drops these, the last first, to fit its width.
    kDataOnly,  // Only in CSV and TSV.
  };
  std::string key;      // For CSV and TSV, with its unit: "latency_p50_us".
  std::string heading;  // For people: "p50".
  Unit unit = Unit::kText;
  Shown shown = kAlways;
  bool with_bar = false;  // Draws each value's share of the largest.
};

// For tables whose columns, and so whose rows, are put together from shared parts.
template <typename Item>
std::vector<Item> Concat(std::initializer_list<std::vector<Item>> parts) {
  std::vector<Item> whole;
  for (const std::vector<Item>& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

struct Table {
  std::string name;  // For --table.
  std::string title;
  std::string caption;  // How to read it; may be empty.
  std::vector<Column> columns;
  std::vector<Row> rows;
  // A long table is cut, with a pointer to the whole. It keeps its first rows or, if there is a
  // weight for each, the heaviest, in their order.
  std::vector<double> row_weights;
  int64_t rows_left_out = 0;  // Never made, since they would be cut.
  // People see it only if they ask for it by name. The same goes for a table without rows.
  bool on_request = false;
  size_t brief_rows = 40;  // What text and Markdown cut it to. HTML has room for more.
};

enum class Tone : uint8_t { kPlain, kGood, kWarning, kBad };

// For a series that must look the same in every chart.
enum class Hue : uint8_t {
  kBlue,
  kOrange,
  kGreen,
  kPink,
  kSky,
  kRed,
  kBlack,
  kGrey,
  kYellow,
  kPaleGrey,
};

struct Axis {
  std::string label;
  Unit unit = Unit::kNumber;
  bool logarithmic = false;  // Leaves out values that are not positive.
};

struct Interval {
  double low = 0;
  double high = 0;
};

// Upright bars, side by side in the order given.
struct Histogram {
  struct Bin {
    std::string label;
    double value = 0;
  };
  std::string x_label;
  Axis y;
  std::vector<Bin> bins;
};

// Level bars, each stacked from a value per series. A value may be negative.
struct BarChart {
  struct Bar {
    std::string label;
    std::vector<double> values;
    std::optional<Interval> range;  // In which its total may lie.
  };
  Axis x;
  std::vector<std::string> series;  // For the legend; a lone series needs no name.
  std::vector<Bar> bars;
  std::vector<Hue> hues;      // One for each series, or none.
  bool with_figures = false;  // Writes each bar's total, and the shares of its parts.
  bool in_sequence = false;   // As ranks are. Many such bars are drawn thin, with fewer labels.
};

// A mark inside a box inside whiskers: a distribution, or an estimate and its interval.
struct RangeChart {
  struct Range {
    std::string label;
    double mark = 0;
    Interval box;
    std::optional<Interval> whiskers;
    size_t series = 0;
  };
  Axis x;
  std::vector<std::string> series;  // For the legend; a lone series needs no name.
  std::vector<Range> ranges;
  std::vector<double> guides;  // Values marked by a line, such as a threshold.
  std::vector<Tone> tones;     // If there is one for each series, they choose its colour.
};

struct LineChart {
  struct Point {
    double x = 0;
    double y = 0;
    std::optional<Interval> range = std::nullopt;  // In which y may lie.
  };
  struct Series {
    std::string name;
    std::vector<Point> points;  // In rising order of x.
  };
  Axis x;
  Axis y;
  std::vector<Series> series;
};

// Bin it first to at most about 128 by 128: a cell takes some 40 bytes of the page.
struct HeatMap {
  std::string x_label;
  std::string y_label;
  Axis value;
  std::vector<std::string> column_labels;
  std::vector<std::string> row_labels;
  std::vector<double> values;  // Row by row. Zero is left blank.
  bool of_pairs = false;       // Rows and columns are the same things, so the diagonal is special.
};

// What runs when, in microseconds, and a path through it.
struct TimelineChart {
  struct Span {
    Interval time;
    size_t series = 0;
    double density = 1;  // The share of it that is filled, where it stands for many short ones.
  };
  struct Label {
    Interval time;
    size_t series = 0;  // Of what lies under it.
    std::string text;
  };
  struct Lane {
    std::string group;  // Neighbours that share it stand together.
    std::string name;
    std::vector<Span> spans;  // Later ones cover earlier ones.
    std::vector<Label> labels;
  };
  struct Leg {
    Interval time;
    std::optional<size_t> lane;  // The path breaks off where it has none.
  };
  Axis x;
  double end = 0;
  double axis_end = 0;  // No less than `end`. Charts that share it can be compared.
  std::vector<std::string> series;
  std::vector<Hue> hues;  // One for each series.
  std::vector<Lane> lanes;
  std::string path_name;
  std::vector<Leg> path;
};

// Only HTML draws charts, so what they show belongs in a table too.
struct Chart {
  std::string title;
  std::string caption;
  std::variant<Histogram, BarChart, RangeChart, LineChart, HeatMap, TimelineChart> plot;
  bool leads = false;  // The page opens on it.
  bool wide = false;   // Bars and timelines may take the page's width, and not half of it.
};

// False for a chart with nothing to compare, such as one bar, one point or a map of one colour.
bool SaysSomething(const Chart& chart);

// A sentence that a reader in a hurry must not miss.
struct Headline {
  Tone tone = Tone::kPlain;
  std::string text;
  bool leads = false;  // Stays above the charts that a page opens on, as all but plain ones do.
};

struct Fact {
  std::string name;
  std::string value;
};

// In the order in which it is shown.
struct Document {
  std::string title;
  std::vector<Headline> headlines;
  std::vector<Fact> facts;
  std::vector<Chart> charts;
  std::vector<Table> tables;
  Notes notes;

  std::string default_table;  // For CSV and TSV; the first if this is empty.
};

// The table of this name, or the default one if the name is empty. An Error lists the others.
const Table& FindTable(const Document& document, std::string_view name);

}  // namespace commreplay
