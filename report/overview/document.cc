#include "report/overview/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/overview/charts.h"
#include "report/overview/findings.h"
#include "report/overview/scaling.h"
#include "report/suspects/document.h"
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
size_t SharedFolderLength(const Overview& overview) {
  if (overview.runs().empty()) return 0;
  std::string_view shared = overview.runs(0).path();
  for (const OverviewRun& run : overview.runs()) {
    const std::string_view path = run.path();
    shared = {shared.begin(), std::ranges::mismatch(shared, path).in1};
  }
  return shared.rfind('/') + 1;
}

Row RunRow(const OverviewRun& run, size_t folder_length) {
  return Concat<Value>({{std::string(run.path()), std::string(run.path()).substr(folder_length),
                         KnownIf(run.has_configuration(), run.configuration())},
                        SetupRow(run.result()),
                        {run.dropped() ? "dropped" : std::string(run.result().status())}});
}

Table RunsTable(const Overview& overview) {
  Table table{.name = "runs",
              .title = "Runs",
              .caption = "Latencies are of the op that takes most time.",
              .columns = Concat<Column>({RunColumns(),
                                         {{"op", "op", Unit::kText, kIfRoom}},
                                         LatencyColumns(),
                                         {{"time_per_rank_us", "per rank", kTime, kIfRoom},
                                          {"total_time_us", "pass", kTime, kIfRoom},
                                          {"slowdown", "slowdown", Unit::kRatio, kDataOnly},
                                          InPlaceColumn(),
                                          {"started_at", "started", Unit::kText, kDataOnly}}})};
  const size_t folder_length = SharedFolderLength(overview);
  for (const OverviewRun& run : overview.runs()) {
    const Result& result = run.result();
    const OpSummary* op = FindOp(result, run.main_op());
    table.rows.push_back(Concat<Value>(
        {RunRow(run, folder_length),
         {TextIfAny(run.main_op())},
         LatencyRow(op != nullptr ? *op : OpSummary::default_instance()),
         {KnownIf(result.has_time_per_rank_us(), result.time_per_rank_us()),
          KnownIf(result.has_total_time_us(), result.total_time_us()),
          KnownIf(run.has_slowdown(), run.slowdown()), InPlaceValue(IsInPlace(result)),
          TextIfAny(result.environment().started_at())}}));
  }
  return table;
}

Table SizesTable(const Overview& overview) {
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
                                  {"bandwidth_is_lower_bound", "lower bound"},
                                  InPlaceColumn(),
                                  {"in_place_latency_p50_us", "p50 in place", kTime, kIfRoom}}}),
      .on_request = true};
  const size_t folder_length = SharedFolderLength(overview);
  for (const OverviewRun& run : overview.runs()) {
    for (const auto& [key, cell] : CellsOf(run.result())) {
      table.rows.push_back(Concat<Value>(
          {RunRow(run, folder_length),
           RowOf(key),
           {cell->count()},
           LatencyRow(*cell),
           {KnownIf(cell->has_time_per_rank_us(), cell->time_per_rank_us()),
            KnownIf(cell->has_algbw_gbps(), cell->algbw_gbps()),
            KnownIf(cell->has_busbw_gbps(), cell->busbw_gbps()),
            TextIfAny(cell->bandwidth_is_lower_bound() ? "true" : ""), InPlaceValue(key.in_place),
            KnownIf(cell->has_in_place_latency_us(), cell->in_place_latency_us().p50())}}));
    }
  }
  return table;
}

std::vector<Column> ConfigurationColumns() {
  return Concat<Column>({{{"configuration", "config", Unit::kId}},
                         SetupColumns(),
                         {{"runs", "runs", Unit::kCount}, {"dropped", "dropped", Unit::kCount}}});
}

Row ConfigurationRow(const Configuration& configuration, const Overview& overview) {
  return Concat<Value>({{Number(configuration.id())},
                        SetupRow(overview.runs(configuration.first_run()).result()),
                        {Number(configuration.runs()), Number(configuration.dropped_runs())}});
}

Table RerunsTable(const Overview& overview) {
  Table table{.name = "reruns",
              .title = "Reruns",
              .caption = "Over the runs of each configuration that were not dropped.",
              .columns = Concat<Column>({ConfigurationColumns(),
                                         {{"op", "op", Unit::kText, kIfRoom}},
                                         SpreadColumns("latency_p50", "p50", kAlways),
                                         SpreadColumns("time_per_rank", "per rank", kIfRoom),
                                         SpreadColumns("total_time", "pass", kDataOnly),
                                         {InPlaceColumn()}}),
              .on_request = true};
  for (const Configuration& of : overview.configurations()) {
    if (of.runs() + of.dropped_runs() > 1) table.on_request = false;
    table.rows.push_back(
        Concat<Value>({ConfigurationRow(of, overview),
                       {TextIfAny(overview.runs(of.first_run()).main_op())},
                       SpreadRow(of.has_latency_p50_us(), of.latency_p50_us()),
                       SpreadRow(of.has_time_per_rank_us(), of.time_per_rank_us()),
                       SpreadRow(of.has_total_time_us(), of.total_time_us()),
                       {InPlaceValue(IsInPlace(overview.runs(of.first_run()).result()))}}));
  }
  return table;
}

Table RerunSizesTable(const Overview& overview) {
  Table table{.name = "rerun-sizes",
              .title = "Sizes over reruns",
              .columns = Concat<Column>({ConfigurationColumns(),
                                         CellKeyColumns(),
                                         SpreadColumns("latency_p50", "p50", kAlways),
                                         {InPlaceColumn()}}),
              .on_request = true};
  for (const Configuration& configuration : overview.configurations()) {
    for (const results::CellSpread& cell : configuration.sizes()) {
      table.rows.push_back(
          Concat<Value>({ConfigurationRow(configuration, overview),
                         RowOf(KeyOf(cell.op(), cell)),
                         SpreadRow(cell.has_latency_p50_us(), cell.latency_p50_us()),
                         {InPlaceValue(cell.in_place())}}));
    }
  }
  return table;
}

Table ScalingTable(const Overview& overview) {
  const bool bounded =
      std::ranges::any_of(overview.scaling(), &ScalingPoint::bandwidth_is_lower_bound);
  Table table{
      .name = "scaling",
      .title = "Scaling",
      .caption = fmt::format("The {}, over reruns. Relative: to the line's fewest ranks. Bus "
                             "bandwidth is at one op and size for each line.",
                             ScalingMetric(overview)),
      .columns = Concat<Column>({{{"line", "line"},
                                  {"world_size", "ranks", Unit::kCount},
                                  {"topology", "topology"},
                                  {"configuration", "config", Unit::kId, kIfRoom},
                                  {"runs", "runs", Unit::kCount},
                                  {"metric", "metric", Unit::kText, kDataOnly}},
                                 SpreadColumns("time", "time", kAlways),
                                 {{"relative_time", "relative", Unit::kRatio},
                                  {"largest_bytes", "size", Unit::kBytes, kIfRoom},
                                  {"busbw_gbps", "busbw", Unit::kGigabytesPerSecond, kIfRoom},
                                  {"op", "op", Unit::kText, kIfRoom},
                                  {"bandwidth_is_lower_bound", "lower bound", Unit::kText,
                                   bounded ? kIfRoom : kDataOnly}}})};
  for (const ScalingPoint& point : overview.scaling()) {
    const Configuration& configuration = overview.configurations(point.configuration() - 1);
    const Result& result = overview.runs(configuration.first_run()).result();
    table.rows.push_back(Concat<Value>(
        {{std::string(point.line()), Number(point.world_size()),
          TextIfAny(result.environment().topology()), Number(point.configuration()),
          Number(configuration.runs()), std::string(point.metric())},
         SpreadRow(true, point.time_us()),
         {point.relative_time(), KnownIf(point.has_largest_bytes(), point.largest_bytes()),
          KnownIf(point.has_busbw_gbps(), point.busbw_gbps()), TextIfAny(point.op()),
          TextIfAny(point.bandwidth_is_lower_bound() ? "true" : "")}}));
  }
  return table;
}

Table UnreadableTable(const Overview& overview) {
  Table table{.name = "unreadable",
              .title = "Files that could not be read",
              .columns = {{"path", "file"}, {"reason", "why"}},
              .on_request = true};
  for (const results::Unreadable& file : overview.unreadable()) {
    table.rows.push_back({std::string(file.path()), std::string(file.reason())});
  }
  return table;
}

// A sentence for each of the first few, and a count of the rest.
void AddSome(Tone tone, const std::vector<std::string>& sentences, std::string_view table,
             std::vector<Headline>& headlines) {
  constexpr size_t kMostNamed = 5;
  for (size_t index = 0; index < std::min(sentences.size(), kMostNamed); ++index) {
    headlines.push_back({tone, sentences[index]});
  }
  if (sentences.size() <= kMostNamed) return;
  headlines.push_back(
      {tone, fmt::format("And {} more: see --table {}.", sentences.size() - kMostNamed, table)});
}

std::vector<Headline> HeadlinesOf(const Overview& overview) {
  std::vector<std::string> failed;
  std::vector<std::string> dropped;
  std::vector<std::string> unreadable;
  for (const OverviewRun& run : overview.runs()) {
    if (!run.has_configuration()) {
      failed.push_back(fmt::format("{} did not finish: {}", run.path(), WhyFailed(run.result())));
    } else if (run.dropped()) {
      dropped.push_back(fmt::format("{} was dropped: {}.", run.path(), WhyDropped(run.slowdown())));
    }
  }
  for (const results::Unreadable& file : overview.unreadable()) {
    unreadable.push_back(fmt::format("{} could not be read: {}", file.path(), file.reason()));
  }
  std::vector<Headline> headlines{
      {Tone::kPlain, fmt::format("{} of {}.", Plural(overview.runs_size(), "run"),
                                 Plural(overview.configurations_size(), "configuration"))}};
  AddSome(Tone::kPlain, SentencesOnRankings(overview), "ranking", headlines);
  AddSome(Tone::kBad, failed, "runs", headlines);
  AddSome(Tone::kBad, unreadable, "unreadable", headlines);
  AddSome(Tone::kBad, SentencesOn(overview.suspects(), "run"), "suspects", headlines);
  AddSome(Tone::kBad, SentencesOnChanges(overview, ChangeDirection::kSlower), "changes", headlines);
  AddSome(Tone::kGood, SentencesOnChanges(overview, ChangeDirection::kFaster), "changes",
          headlines);
  AddSome(Tone::kWarning, dropped, "runs", headlines);
  for (const std::string& text : overview.warnings()) headlines.push_back({Tone::kWarning, text});
  return headlines;
}

}  // namespace

Document DocumentOf(const Overview& overview) {
  Document document{.title = "Summary of runs",
                    .headlines = HeadlinesOf(overview),
                    .charts = ChartsOf(overview),
                    .tables = {RunsTable(overview), RerunsTable(overview), ScalingTable(overview),
                               RankingTable(overview), SuspectsTable(overview.suspects()),
                               TrendTable(overview), ChangesTable(overview), SizesTable(overview),
                               RerunSizesTable(overview), UnreadableTable(overview)},
                    .notes = NotesOf(overview.notes()),
                    .default_table = "sizes"};
  for (Table& table : document.tables) ShowSetupThatVaries(table);
  return document;
}

}  // namespace commreplay
