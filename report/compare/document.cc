#include "report/compare/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/compare/charts.h"
#include "report/compare/headlines.h"
#include "report/traits.h"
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
  const bool exact = MainTotal(comparison).noise_basis() == Name(NoiseBasis::kExact);
  const Column::Shown judged = prediction ? Column::kDataOnly : Column::kAlways;
  const Column::Shown interval = exact ? Column::kDataOnly : judged;
  const Column::Shown extra = prediction ? Column::kDataOnly : Column::kIfRoom;
  const bool by_median = std::ranges::any_of(JudgedChanges(comparison), &Change::judged_by_p50);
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
          {"candidate_runs", "candidate runs", Unit::kCount, Column::kDataOnly},
          {"p50_change", "p50", Unit::kChange, by_median ? Column::kAlways : extra}};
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
          static_cast<double>(change.candidate_runs()),
          KnownIf(change.has_p50_change(), change.p50_change())};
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
  Table table{.name = "totals",
              .title = "Totals",
              .caption = "Overall: a rank's time in the matched cells, in one pass.",
              .columns = Concat<Column>({{{"total", "total"}}, ChangeColumns(comparison)})};
  for (const Change* change : JudgedChanges(comparison)) {
    if (change->has_op()) break;
    table.rows.push_back(Concat<Value>({{NameOf(*change, comparison)}, ChangeRow(*change)}));
  }
  return table;
}

Table CoverageTable(const Comparison& comparison) {
  Table table{
      .name = "coverage",
      .title = "How much was compared",
      .caption = "Each side as a whole, not judged. Compared: its time in calls that both make.",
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
  Table table{
      .name = "sizes",
      .title = "Cells",
      .caption =
          comparison.has_prediction()
              ? "Median latencies. The error is simulated / measured - 1."
              : "A rank's mean time in a call. Low and high bound the change. Adds: time per "
                "rank and pass. Needs: runs on each side to settle it. Where the mean is too noisy "
                "to judge, p50 can show a regression.",
      .columns = Concat<Column>({CellKeyColumns(), ChangeColumns(comparison), {InPlaceColumn()}})};
  for (const Change& cell : comparison.cells()) {
    table.rows.push_back(Concat<Value>(
        {RowOf(KeyOf(cell.op(), cell)), ChangeRow(cell), {InPlaceValue(cell.in_place())}}));
    table.row_weights.push_back(Importance(cell));
  }
  return table;
}

Table UnmatchedTable(const Comparison& comparison) {
  Table table{.name = "unmatched",
              .title = "Cells on one side only",
              .columns = Concat<Column>(
                  {CellKeyColumns(),
                   {{"side", "side"}, {"time_us", "p50", Unit::kMicroseconds}, InPlaceColumn()}})};
  for (const Change& cell : comparison.unmatched_cells()) {
    table.rows.push_back(
        Concat<Value>({RowOf(KeyOf(cell.op(), cell)),
                       cell.has_baseline_us() ? Row{"baseline", cell.baseline_us()}
                                              : Row{"candidate", cell.candidate_us()},
                       {InPlaceValue(cell.in_place())}}));
  }
  return table;
}

Value HostsOf(const results::NamedRun& run) {
  return run.hosts().empty() ? Value() : Value(Listed(run.hosts()));
}

Table SlowRunsTable(const Comparison& comparison) {
  Table table{.name = "slow-runs",
              .title = "Slow runs of the candidate",
              .caption = "They fail the gate. To drop such runs instead, give --max-slowdown.",
              .columns = {{"path", "run"}, {"reason", "why"}, {"hosts", "hosts"}}};
  for (const results::NamedRun& run : comparison.regressed_runs()) {
    table.rows.push_back({std::string(run.path()), std::string(run.reason()), HostsOf(run)});
  }
  return table;
}

Table LeftOutTable(const Comparison& comparison) {
  Table table{.name = "left-out",
              .title = "Runs left out",
              .columns = {{"side", "side"},
                          {"path", "run"},
                          {"reason", "why"},
                          {"hosts", "hosts", Unit::kText, Column::kIfRoom}}};
  const auto add = [&](const char* name, const results::Side& side) {
    for (const auto* runs : {&side.failed_runs(), &side.slow_runs()}) {
      for (const results::NamedRun& run : *runs) {
        table.rows.push_back(
            {name, std::string(run.path()), std::string(run.reason()), HostsOf(run)});
      }
    }
  };
  add("baseline", comparison.baseline());
  add("candidate", comparison.candidate());
  return table;
}

}  // namespace

Document DocumentOf(const Comparison& comparison) {
  Document document{
      .title = comparison.has_prediction() ? "Prediction against measurement" : "Comparison",
      .headlines = HeadlinesOf(comparison),
      .facts = {FactOf("Baseline", comparison.baseline()),
                FactOf("Candidate", comparison.candidate()),
                {"Threshold", fmt::format("{:g}%", comparison.threshold() * 100)}},
      .charts = ChartsOf(comparison),
      .tables = {DifferencesTable(comparison), TotalsTable(comparison), CoverageTable(comparison),
                 CellsTable(comparison), UnmatchedTable(comparison), SlowRunsTable(comparison),
                 LeftOutTable(comparison)},
      .notes = NotesOf(comparison.notes()),
      .default_table =
          comparison.has_pass_time() && !comparison.has_overall() ? "totals" : "sizes"};
  const Change& total = MainTotal(comparison);
  if (!comparison.has_prediction() && total.change_low() != total.change_high()) {
    document.facts.push_back(
        {"Intervals", fmt::format("all hold at once with {} confidence",
                                  FormatNumber(comparison.confidence(), Unit::kShare))});
  }
  return document;
}

}  // namespace commreplay
