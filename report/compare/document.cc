#include "report/compare/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/compare/findings.h"
#include "report/concat.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

std::string Listed(const google::protobuf::RepeatedPtrField<std::string>& values) {
  return Join(std::vector(values.begin(), values.end()), ", ");
}

Fact FactOf(std::string name, const results::Side& side) {
  if (side.runs().empty()) return {std::move(name), "no run finished"};
  return {std::move(name),
          fmt::format("{}: {}{}{}", Plural(side.runs_size(), std::string(side.source()) + " run"),
                      side.runs(0), side.runs_size() > 1 ? ", ..." : "",
                      side.metric() == "min_latency_us" ? " (shortest latency)" : "")};
}

// For a prediction, people are shown the error in place of the change and its verdict.
std::vector<Column> ChangeColumns(const Comparison& comparison) {
  const bool prediction = comparison.has_prediction();
  const bool exact = comparison.overall().noise_basis() == Name(NoiseBasis::kExact);
  const Column::Shown judged = prediction ? Column::kDataOnly : Column::kAlways;
  const Column::Shown interval = exact ? Column::kDataOnly : judged;
  const Column::Shown extra = prediction ? Column::kDataOnly : Column::kIfRoom;
  const auto heading = [&](const results::Side& side, const char* name) {
    return prediction ? std::string(side.source()) : name;
  };
  return {{"baseline_us", heading(comparison.baseline(), "baseline"), Unit::kMicroseconds},
          {"candidate_us", heading(comparison.candidate(), "candidate"), Unit::kMicroseconds},
          {"prediction_error", "error", Unit::kChange},
          {"change", "change", Unit::kChange, judged},
          {"change_low", "low", Unit::kChange, interval},
          {"change_high", "high", Unit::kChange, interval},
          {"added_us", "adds", Unit::kMicroseconds, judged},
          {"verdict", "verdict", Unit::kText, judged},
          {"runs_needed", "needs", Unit::kCount, extra},
          {"min_latency_change", "shortest", Unit::kChange, extra},
          {"p99_change", "p99", Unit::kChange, extra},
          {"noise_basis", "noise", Unit::kText, Column::kDataOnly},
          {"baseline_runs", "baseline runs", Unit::kCount, Column::kDataOnly},
          {"candidate_runs", "candidate runs", Unit::kCount, Column::kDataOnly}};
}

Row ChangeRow(const Change& change) {
  return {change.baseline_us(),
          change.candidate_us(),
          KnownIf(change.has_prediction_error(), change.prediction_error()),
          change.change(),
          KnownIf(change.has_change_low(), change.change_low()),
          KnownIf(change.has_change_high(), change.change_high()),
          change.added_us(),
          std::string(change.verdict()),
          KnownIf(change.has_runs_needed(), change.runs_needed()),
          KnownIf(change.has_min_latency_change(), change.min_latency_change()),
          KnownIf(change.has_p99_change(), change.p99_change()),
          std::string(change.noise_basis()),
          static_cast<double>(change.baseline_runs()),
          static_cast<double>(change.candidate_runs())};
}

// Which cells to show when not all fit: those with a finding, then those that move most time.
double Importance(const Change& cell) {
  const double below_one = std::abs(cell.added_us()) / (std::abs(cell.added_us()) + 1);
  if (cell.verdict() == Name(Verdict::kRegressed)) return 2 + below_one;
  return cell.verdict() == Name(Verdict::kImproved) ? 1 + below_one : below_one;
}

Table DifferencesTable(const Comparison& comparison) {
  Table table{.name = "differences",
              .title = "What differs",
              .columns = {{"name", "what"}, {"baseline", "baseline"}, {"candidate", "candidate"}}};
  const auto value = [](const auto& values) {
    return values.empty() ? Value() : Value(Listed(values));
  };
  for (const results::Difference& difference : comparison.differences()) {
    table.rows.push_back({std::string(difference.name()), value(difference.baseline()),
                          value(difference.candidate())});
  }
  return table;
}

Table TotalsTable(const Comparison& comparison) {
  Table table{
      .name = "totals",
      .title = "Totals",
      .caption = "Overall: the matched cells' median latencies, as often as a rank meets them.",
      .columns = Concat<Column>({{{"total", "total"}}, ChangeColumns(comparison)})};
  for (const Change* change : JudgedChanges(comparison)) {
    if (change->has_op()) break;
    table.rows.push_back(Concat<Value>({{NameOf(*change, comparison)}, ChangeRow(*change)}));
  }
  return table;
}

Table CoverageTable(const Comparison& comparison) {
  Table table{.name = "coverage",
              .title = "How much was compared",
              .caption = "Each side as a whole, not judged. Compared: its time in matched cells.",
              .columns = {{"side", "side"},
                          {"total_time_us", "pass", Unit::kMicroseconds},
                          {"time_per_rank_us", "time/rank", Unit::kMicroseconds},
                          {"compared_share", "compared", Unit::kShare}}};
  const auto add = [&](const char* name, const results::Side& side) {
    if (!side.has_time_per_rank_us()) return;
    table.rows.push_back({name, KnownIf(side.has_total_time_us(), side.total_time_us()),
                          side.time_per_rank_us(), side.compared_share()});
  };
  add("baseline", comparison.baseline());
  add("candidate", comparison.candidate());
  return table;
}

Table CellsTable(const Comparison& comparison) {
  Table table{.name = "sizes",
              .title = "Cells",
              .caption = comparison.has_prediction()
                             ? "Median latencies. The error is simulated / measured - 1."
                             : "Median latencies. Low and high bound the change. Adds: time per "
                               "rank and pass. Needs: runs on each side to settle it.",
              .columns = Concat<Column>({CellKeyColumns(), ChangeColumns(comparison)})};
  for (const Change& cell : comparison.cells()) {
    table.rows.push_back(Concat<Value>({RowOf(KeyOf(cell.op(), cell)), ChangeRow(cell)}));
    table.row_weights.push_back(Importance(cell));
  }
  return table;
}

Table UnmatchedTable(const Comparison& comparison) {
  Table table{.name = "unmatched",
              .title = "Cells on one side only",
              .columns = Concat<Column>(
                  {CellKeyColumns(), {{"side", "side"}, {"time_us", "p50", Unit::kMicroseconds}}})};
  for (const Change& cell : comparison.unmatched_cells()) {
    table.rows.push_back(
        Concat<Value>({RowOf(KeyOf(cell.op(), cell)),
                       cell.has_baseline_us() ? Row{"baseline", cell.baseline_us()}
                                              : Row{"candidate", cell.candidate_us()}}));
  }
  return table;
}

Table LeftOutTable(const Comparison& comparison) {
  Table table{.name = "left-out",
              .title = "Runs left out",
              .columns = {{"side", "side"}, {"path", "run"}, {"reason", "why"}}};
  const auto add = [&](const char* name, const results::Side& side) {
    for (const auto* runs : {&side.failed_runs(), &side.slow_runs()}) {
      for (const results::LeftOutRun& run : *runs) {
        table.rows.push_back({name, std::string(run.path()), std::string(run.reason())});
      }
    }
  };
  add("baseline", comparison.baseline());
  add("candidate", comparison.candidate());
  return table;
}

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
  RangeChart plot{
      .x = {prediction ? "error of the prediction" : "change in latency", Unit::kChange},
      .guides = {-comparison.threshold(), comparison.threshold()}};
  std::vector<const Change*> changes = CellsToDraw(comparison);
  changes.insert(changes.begin(), &comparison.overall());
  for (const Change* change : changes) {
    const double mark = prediction ? change->prediction_error() : change->change();
    RangeChart::Range range{NameOf(*change, comparison), mark, {mark, mark}};
    if (!prediction) {
      // With two runs a side an interval may reach thousands of percent, and flatten the others.
      if (change->has_change_low()) {
        range.box = {change->change_low(), std::min(change->change_high(), mark + 1)};
      }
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
                   {"median latency", Unit::kMicroseconds, true},
                   {{fmt::format("baseline ({})", comparison.baseline().source())},
                    {fmt::format("candidate ({})", comparison.candidate().source())}}};
    for (const auto& [bytes, cell] : sizes) {
      plot.series[0].points.push_back({bytes, cell->baseline_us()});
      plot.series[1].points.push_back({bytes, cell->candidate_us()});
    }
    charts.push_back({fmt::format("{}, {}, {}", sweep.op, sweep.dtype,
                                  Plural(sweep.group_size.value_or(0), "rank")),
                      "", std::move(plot)});
  }
}

}  // namespace

Document DocumentOf(const Comparison& comparison) {
  Document document{
      .title = comparison.has_prediction() ? "Prediction against measurement" : "Comparison",
      .headlines = HeadlinesOf(comparison),
      .facts = {FactOf("Baseline", comparison.baseline()),
                FactOf("Candidate", comparison.candidate()),
                {"Threshold", fmt::format("{:g}%", comparison.threshold() * 100)}},
      .tables = {DifferencesTable(comparison), TotalsTable(comparison), CoverageTable(comparison),
                 CellsTable(comparison), UnmatchedTable(comparison), LeftOutTable(comparison)},
      .notes = NotesOf(comparison.notes()),
      .default_table = "sizes"};
  if (!comparison.has_overall()) return document;
  document.charts.push_back(ChangeChart(comparison));
  if (!comparison.has_prediction()) document.charts.push_back(AddedTimeChart(comparison));
  if (!comparison.has_prediction() &&
      comparison.overall().change_low() != comparison.overall().change_high()) {
    document.facts.push_back(
        {"Intervals", fmt::format("all hold at once with {} confidence",
                                  FormatNumber(comparison.confidence(), Unit::kShare))});
  }
  AddSweepCharts(comparison, document.charts);
  return document;
}

}  // namespace commreplay
