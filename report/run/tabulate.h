#pragma once

#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "report/document.h"
#include "report/result.h"
#include "trace/base/text.h"

namespace commreplay {

// How each figure of a distribution is shown: total, min, mean, p50, p95, p99, max.
using Figures = std::array<Column::Shown, 7>;
inline constexpr Figures kMedianOnly = {Column::kDataOnly, Column::kDataOnly, Column::kDataOnly,
                                        Column::kAlways,   Column::kDataOnly, Column::kDataOnly,
                                        Column::kDataOnly};

// Adds a row, naming each column beside its value so that the two cannot fall out of step.
class RowWriter {
 public:
  explicit RowWriter(Table& table)
      : table_(table), first_(table.columns.empty()), row_(table.rows.emplace_back()) {
    row_.reserve(table.columns.size());
  }

  void Add(Column column, Value value) {
    if (first_) table_.columns.push_back(std::move(column));
    row_.push_back(std::move(value));
  }

  // Keys are like "skew_p50_us", and headings like "skew p50", or "skew" if it stands alone.
  void Add(std::string_view key, std::string_view heading, Unit unit, const Figures& shown,
           bool known, const Distribution& of) {
    const std::array<std::pair<std::string_view, double>, 7> figures = {{{"total", of.total()},
                                                                         {"min", of.min()},
                                                                         {"mean", of.mean()},
                                                                         {"p50", of.p50()},
                                                                         {"p95", of.p95()},
                                                                         {"p99", of.p99()},
                                                                         {"max", of.max()}}};
    for (size_t index = 0; index < figures.size(); ++index) {
      const auto [name, value] = figures[index];
      if (first_) {
        table_.columns.push_back(
            {fmt::format("{}_{}_{}", key, name, unit == Unit::kBytes ? "bytes" : "us"),
             std::string(Trim(fmt::format("{} {}", heading, shown == kMedianOnly ? "" : name))),
             unit, shown[index]});
      }
      row_.push_back(KnownIf(known, value));
    }
  }

  // Keys are like "latency_low_us" and "latency_high_us".
  void Add(std::string_view key, Column::Shown shown, bool known, const results::Range& range_us) {
    if (first_) {
      for (const char* end : {"low", "high"}) {
        table_.columns.push_back(
            {fmt::format("{}_{}_us", key, end), end, Unit::kMicroseconds, shown});
      }
    }
    row_.insert(row_.end(), {KnownIf(known, range_us.low()), KnownIf(known, range_us.high())});
  }

 private:
  Table& table_;
  bool first_;
  Row& row_;
};

// Calls `write` for each item. A blank item goes first and is dropped, so that a table without
// rows has its columns too.
template <typename Items>
Table Tabulate(Table table, const Items& items, const auto& write) {
  const auto add = [&](const auto& item) {
    RowWriter row(table);
    write(row, item);
  };
  add(typename Items::value_type());
  table.rows.clear();
  for (const auto& item : items) add(item);
  return table;
}

inline Value TextIf(bool known, std::string_view text) {
  return known ? Value(std::string(text)) : Value();
}

}  // namespace commreplay
