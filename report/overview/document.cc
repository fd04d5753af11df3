#include "report/overview/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/concat.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::ScalingPoint;
using results::Spread;

constexpr Column::Shown kAlways = Column::kAlways;
constexpr Column::Shown kIfRoom = Column::kIfRoom;
constexpr Column::Shown kDataOnly = Column::kDataOnly;
constexpr Unit kTime = Unit::kMicroseconds;

Value TextIfAny(std::string_view text) { return text.empty() ? Value() : Value(std::string(text)); }
Value Number(int32_t number) { return static_cast<double>(number); }

// Every table's CSV holds all that tells one run from another, so that it needs no join.
std::vector<Column> SetupColumns() {
  return {{"label", "label", Unit::kText, kIfRoom},
          {"source", "source", Unit::kText, kDataOnly},
          {"system", "system", Unit::kText, kIfRoom},
          {"backend", "back end", Unit::kText, kIfRoom},
          {"world_size", "ranks", Unit::kCount},
          {"topology", "topology"},
          {"mode", "mode"},
          {"clock", "clock", Unit::kText, kDataOnly},
          {"expert_basis", "basis", Unit::kText, kIfRoom},
          {"rank", "rank", Unit::kId},
          {"nccl_version", "NCCL", Unit::kText, kIfRoom}};
}

Row SetupRow(const Result& result) {
  const results::Environment& environment = result.environment();
  const auto nccl = environment.versions().find("nccl");
  return {TextIfAny(result.label()),
          TextIfAny(result.source()),
          TextIfAny(environment.system()),
          TextIfAny(environment.backend()),
          KnownIf(result.world_size() > 0, result.world_size()),
          TextIfAny(environment.topology()),
          TextIfAny(result.mode()),
          TextIfAny(result.clock()),
          TextIfAny(result.expert_basis()),
          KnownIf(result.has_rank(), result.rank()),
          nccl == environment.versions().end() ? Value() : TextIfAny(nccl->second)};
}

// What tells the rows apart must be in sight.
void ShowSetupThatVaries(Table& table) {
  const std::vector<Column> setup = SetupColumns();
  for (size_t index = 0; index < table.columns.size(); ++index) {
    Column& column = table.columns[index];
    const auto differs = [&](const Row& row) { return row[index] != table.rows.front()[index]; };
    if ((column.key == "op" || std::ranges::count(setup, column.key, &Column::key) > 0) &&
        std::ranges::any_of(table.rows, differs)) {
      column.shown = kAlways;
    }
  }
}

std::vector<Column> SpreadColumns(std::string_view key, std::string_view heading,
                                  Column::Shown shown) {
  return {{fmt::format("{}_min_us", key), fmt::format("{} min", heading), kTime, shown},
          {fmt::format("{}_mean_us", key), "mean", kTime, shown},
          {fmt::format("{}_max_us", key), "max", kTime, shown}};
}

Row SpreadRow(bool known, const Spread& spread) {
  return {KnownIf(known, spread.min()), KnownIf(known, spread.mean()),
          KnownIf(known, spread.max())};
}

std::vector<Column> LatencyColumns() {
  return {{"latency_p50_us", "p50", kTime},
          {"latency_p99_us", "p99", kTime},
          {"min_latency_p50_us", "shortest", kTime},
          {"skew_p50_us", "skew", kTime}};
}

// Of an op or a cell.
Row LatencyRow(const auto& timed) {
  return {KnownIf(timed.has_latency_us(), timed.latency_us().p50()),
          KnownIf(timed.has_latency_us(), timed.latency_us().p99()),
          KnownIf(timed.has_min_latency_us(), timed.min_latency_us().p50()),
          KnownIf(timed.has_skew_us(), timed.skew_us().p50())};
}

std::vector<Column> RunColumns() {
  return Concat<Column>({{{"path", "path", Unit::kText, kDataOnly},
                          {"run", "run"},
                          {"configuration", "config", Unit::kId, kIfRoom}},
                         SetupColumns(),
                         {{"outcome", "outcome"}}});
}

// The length of the folder that holds all runs, which tells none from another.
size_t SharedFolderLength(const Summary& summary) {
  if (summary.runs().empty()) return 0;
  std::string_view shared = summary.runs(0).path();
  for (const SummaryRun& run : summary.runs()) {
    const std::string_view path = run.path();
    shared = {shared.begin(), std::ranges::mismatch(shared, path).in1};
  }
  return shared.rfind('/') + 1;
}

Row RunRow(const SummaryRun& run, size_t folder_length) {
  return Concat<Value>({{std::string(run.path()), std::string(run.path()).substr(folder_length),
                         KnownIf(run.has_configuration(), run.configuration())},
                        SetupRow(run.result()),
                        {run.dropped() ? "dropped" : std::string(run.result().status())}});
}

Table RunsTable(const Summary& summary) {
  Table table{.name = "runs",
              .title = "Runs",
              .caption = "Latencies are of the op that takes most time.",
              .columns = Concat<Column>({RunColumns(),
                                         {{"op", "op", Unit::kText, kIfRoom}},
                                         LatencyColumns(),
                                         {{"time_per_rank_us", "per rank", kTime, kIfRoom},
                                          {"total_time_us", "pass", kTime, kIfRoom},
                                          {"slowdown", "slowdown", Unit::kRatio, kDataOnly}}})};
  const size_t folder_length = SharedFolderLength(summary);
  for (const SummaryRun& run : summary.runs()) {
    const Result& result = run.result();
    const OpSummary* op = FindOp(result, run.main_op());
    table.rows.push_back(
        Concat<Value>({RunRow(run, folder_length),
                       {TextIfAny(run.main_op())},
                       LatencyRow(op != nullptr ? *op : OpSummary::default_instance()),
                       {KnownIf(result.has_time_per_rank_us(), result.time_per_rank_us()),
                        KnownIf(result.has_total_time_us(), result.total_time_us()),
                        KnownIf(run.has_slowdown(), run.slowdown())}}));
  }
  return table;
}

Table SizesTable(const Summary& summary) {
  Table table{
      .name = "sizes",
      .title = "Sizes of each run",
      .columns = Concat<Column>({RunColumns(),
                                 CellKeyColumns(),
                                 {{"count", "count", Unit::kCount, kIfRoom}},
                                 LatencyColumns(),
                                 {{"time_per_rank_us", "per rank", kTime, kIfRoom},
                                  {"algbw_gbps", "algbw", Unit::kGigabytesPerSecond, kIfRoom},
                                  {"busbw_gbps", "busbw", Unit::kGigabytesPerSecond},
                                  {"bandwidth_is_lower_bound", "lower bound"}}}),
      .on_request = true};
  const size_t folder_length = SharedFolderLength(summary);
  for (const SummaryRun& run : summary.runs()) {
    for (const auto& [key, cell] : CellsOf(run.result())) {
      table.rows.push_back(
          Concat<Value>({RunRow(run, folder_length),
                         RowOf(key),
                         {Number(cell->count())},
                         LatencyRow(*cell),
                         {KnownIf(cell->has_time_per_rank_us(), cell->time_per_rank_us()),
                          KnownIf(cell->has_algbw_gbps(), cell->algbw_gbps()),
                          KnownIf(cell->has_busbw_gbps(), cell->busbw_gbps()),
                          TextIfAny(cell->bandwidth_is_lower_bound() ? "true" : "")}}));
    }
  }
  return table;
}

std::vector<Column> ConfigurationColumns() {
  return Concat<Column>({{{"configuration", "config", Unit::kId}},
                         SetupColumns(),
                         {{"runs", "runs", Unit::kCount}, {"dropped", "dropped", Unit::kCount}}});
}

Row ConfigurationRow(const Configuration& configuration, const Summary& summary) {
  return Concat<Value>({{Number(configuration.id())},
                        SetupRow(summary.runs(configuration.first_run()).result()),
                        {Number(configuration.runs()), Number(configuration.dropped_runs())}});
}

Table RerunsTable(const Summary& summary) {
  Table table{.name = "reruns",
              .title = "Reruns",
              .caption = "Over the runs of each configuration that were not dropped.",
              .columns = Concat<Column>({ConfigurationColumns(),
                                         {{"op", "op", Unit::kText, kIfRoom}},
                                         SpreadColumns("latency_p50", "p50", kAlways),
                                         SpreadColumns("time_per_rank", "per rank", kIfRoom),
                                         SpreadColumns("total_time", "pass", kDataOnly)}),
              .on_request = true};
  for (const Configuration& of : summary.configurations()) {
    if (of.runs() + of.dropped_runs() > 1) table.on_request = false;
    table.rows.push_back(Concat<Value>({ConfigurationRow(of, summary),
                                        {TextIfAny(summary.runs(of.first_run()).main_op())},
                                        SpreadRow(of.has_latency_p50_us(), of.latency_p50_us()),
                                        SpreadRow(of.has_time_per_rank_us(), of.time_per_rank_us()),
                                        SpreadRow(of.has_total_time_us(), of.total_time_us())}));
  }
  return table;
}

Table RerunSizesTable(const Summary& summary) {
  Table table{.name = "rerun-sizes",
              .title = "Sizes over reruns",
              .columns = Concat<Column>({ConfigurationColumns(), CellKeyColumns(),
                                         SpreadColumns("latency_p50", "p50", kAlways)}),
              .on_request = true};
  for (const Configuration& configuration : summary.configurations()) {
    for (const results::CellSpread& cell : configuration.sizes()) {
      table.rows.push_back(
          Concat<Value>({ConfigurationRow(configuration, summary), RowOf(KeyOf(cell.op(), cell)),
                         SpreadRow(cell.has_latency_p50_us(), cell.latency_p50_us())}));
    }
  }
  return table;
}

std::string ScalingMetric(const Summary& summary) {
  const bool whole = !summary.scaling().empty() && summary.scaling(0).metric() == "total_time_us";
  return whole ? "time of a pass" : "time per rank";
}

Table ScalingTable(const Summary& summary) {
  Table table{
      .name = "scaling",
      .title = "Scaling",
      .caption = fmt::format("The {}, over reruns. Relative: to the line's fewest ranks. Bus "
                             "bandwidth is at the largest size of the op that takes most time.",
                             ScalingMetric(summary)),
      .columns = Concat<Column>({{{"line", "line"},
                                  {"world_size", "ranks", Unit::kCount},
                                  {"topology", "topology"},
                                  {"configuration", "config", Unit::kId, kIfRoom},
                                  {"runs", "runs", Unit::kCount},
                                  {"metric", "metric", Unit::kText, kDataOnly}},
                                 SpreadColumns("time", "time", kAlways),
                                 {{"relative_time", "relative", Unit::kRatio},
                                  {"largest_bytes", "largest", Unit::kBytes, kIfRoom},
                                  {"busbw_gbps", "busbw", Unit::kGigabytesPerSecond, kIfRoom}}})};
  for (const ScalingPoint& point : summary.scaling()) {
    const Configuration& configuration = summary.configurations(point.configuration() - 1);
    const Result& result = summary.runs(configuration.first_run()).result();
    table.rows.push_back(Concat<Value>(
        {{std::string(point.line()), Number(point.world_size()),
          TextIfAny(result.environment().topology()), Number(point.configuration()),
          Number(configuration.runs()), std::string(point.metric())},
         SpreadRow(true, point.time_us()),
         {point.relative_time(), KnownIf(point.has_largest_bytes(), point.largest_bytes()),
          KnownIf(point.has_busbw_gbps(), point.busbw_gbps())}}));
  }
  return table;
}

Table UnreadableTable(const Summary& summary) {
  Table table{.name = "unreadable",
              .title = "Files that could not be read",
              .columns = {{"path", "file"}, {"reason", "why"}},
              .on_request = true};
  for (const results::Unreadable& file : summary.unreadable()) {
    table.rows.push_back({std::string(file.path()), std::string(file.reason())});
  }
  return table;
}

void AddScalingCharts(const Summary& summary, std::vector<Chart>& charts) {
  if (summary.scaling().empty()) return;
  const Axis ranks{"ranks", Unit::kCount, true};
  LineChart time{ranks, {ScalingMetric(summary), kTime}};
  LineChart bandwidth{ranks, {"bus bandwidth", Unit::kGigabytesPerSecond}};
  const auto add = [](const ScalingPoint& point, double y, LineChart& plot) {
    if (plot.series.empty() || plot.series.back().name != point.line()) {
      plot.series.push_back({std::string(point.line())});
    }
    plot.series.back().points.push_back({static_cast<double>(point.world_size()), y});
  };
  for (const ScalingPoint& point : summary.scaling()) {
    add(point, point.time_us().min(), time);
    if (point.has_busbw_gbps()) add(point, point.busbw_gbps(), bandwidth);
  }
  charts.push_back({"Scaling", "The fastest rerun at each number of ranks.", std::move(time)});
  if (bandwidth.series.empty()) return;
  charts.push_back({"Bus bandwidth at scale", "At the largest size of the op that takes most time.",
                    std::move(bandwidth)});
}

void AddRunCharts(const Summary& summary, std::vector<Chart>& charts) {
  constexpr size_t kMostRanges = 40;
  constexpr size_t kMostLines = 8;
  RangeChart reruns{.x = {"time per rank", kTime}};
  LineChart sizes{{"size", Unit::kBytes, true}, {"bus bandwidth", Unit::kGigabytesPerSecond}};
  for (const Configuration& configuration : summary.configurations()) {
    const SummaryRun& run = summary.runs(configuration.first_run());
    const std::string name = fmt::format("{}: {}, {}", configuration.id(), NameOf(run.result()),
                                         Plural(run.result().world_size(), "rank"));
    if (const Spread& time = configuration.time_per_rank_us(); time.max() > 0) {
      reruns.ranges.push_back({name, time.mean(), {time.min(), time.max()}});
    }
    std::map<double, double> best_gbps;
    for (const results::CellSpread& cell : configuration.sizes()) {
      if (cell.op() != run.main_op() || !cell.has_busbw_gbps()) continue;
      best_gbps[cell.bytes()] = std::max(best_gbps[cell.bytes()], cell.busbw_gbps().max());
    }
    if (best_gbps.size() < 2) continue;
    sizes.series.push_back({fmt::format("{}, {}", name, run.main_op())});
    for (const auto& [bytes, gbps] : best_gbps) sizes.series.back().points.push_back({bytes, gbps});
  }
  if (!reruns.ranges.empty() && reruns.ranges.size() <= kMostRanges) {
    charts.push_back({"Configurations", "Least, mean and most over reruns.", std::move(reruns)});
  }
  if (!sizes.series.empty() && sizes.series.size() <= kMostLines) {
    charts.push_back({"Bandwidth against size",
                      "The best among reruns, for the op that takes most time.", std::move(sizes)});
  }
}

// A sentence for each of the first few, and a count of the rest.
void AddSome(Tone tone, const std::vector<std::string>& sentences, std::string_view table,
             std::vector<Headline>& headlines) {
  constexpr size_t kMostNamed = 5;
  for (size_t index = 0; index < std::min(sentences.size(), kMostNamed); ++index) {
    headlines.push_back({tone, sentences[index]});
  }
  if (sentences.size() <= kMostNamed) return;
  headlines.push_back({tone, fmt::format("So it is with {} more: see --table {}.",
                                         sentences.size() - kMostNamed, table)});
}

std::vector<Headline> HeadlinesOf(const Summary& summary) {
  std::vector<std::string> failed;
  std::vector<std::string> dropped;
  std::vector<std::string> unreadable;
  for (const SummaryRun& run : summary.runs()) {
    if (!run.has_configuration()) {
      failed.push_back(fmt::format("{} did not finish: {}", run.path(), WhyFailed(run.result())));
    } else if (run.dropped()) {
      dropped.push_back(fmt::format("{} was dropped: {}.", run.path(), WhyDropped(run.slowdown())));
    }
  }
  for (const results::Unreadable& file : summary.unreadable()) {
    unreadable.push_back(fmt::format("{} could not be read: {}", file.path(), file.reason()));
  }
  std::vector<Headline> headlines{
      {Tone::kPlain, fmt::format("{} of {}.", Plural(summary.runs_size(), "run"),
                                 Plural(summary.configurations_size(), "configuration"))}};
  AddSome(Tone::kBad, failed, "runs", headlines);
  AddSome(Tone::kBad, unreadable, "unreadable", headlines);
  AddSome(Tone::kWarning, dropped, "runs", headlines);
  for (const std::string& text : summary.warnings()) headlines.push_back({Tone::kWarning, text});
  return headlines;
}

}  // namespace

Document DocumentOf(const Summary& summary) {
  Document document{
      .title = "Summary of runs",
      .headlines = HeadlinesOf(summary),
      .tables = {RunsTable(summary), RerunsTable(summary), ScalingTable(summary),
                 SizesTable(summary), RerunSizesTable(summary), UnreadableTable(summary)},
      .notes = NotesOf(summary.notes()),
      .default_table = "sizes"};
  for (Table& table : document.tables) ShowSetupThatVaries(table);
  AddScalingCharts(summary, document.charts);
  AddRunCharts(summary, document.charts);
  return document;
}

}  // namespace commreplay
