#include "report/overview/overview.h"

#include <algorithm>
#include <set>

#include "report/overview/ranking.h"
#include "report/overview/scaling.h"
#include "report/overview/slow_hosts.h"
#include "report/overview/trend.h"
#include "report/statistics.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using Field = std::string_view (*)(const Result&);

void KeepMatching(std::string_view what, const std::vector<std::string>& wanted, Field field,
                  std::vector<const LoadedResult*>& runs) {
  if (wanted.empty()) return;
  std::set<std::string> present;
  for (const LoadedResult* run : runs) present.insert(Lowercase(field(run->result)));
  present.erase("");
  std::set<std::string> kept;
  for (const std::string& value : wanted) {
    if (present.contains(*kept.insert(Lowercase(value)).first)) continue;
    throw Error("no selected run has the {} \"{}\"; they have {}", what, value,
                present.empty() ? "none" : Join(std::vector(present.begin(), present.end()), ", "));
  }
  std::erase_if(
      runs, [&](const LoadedResult* run) { return !kept.contains(Lowercase(field(run->result))); });
}

std::vector<const LoadedResult*> Filtered(const LoadedResults& loaded, const RunFilter& filter) {
  const Field label = [](const Result& of) -> std::string_view { return of.label(); };
  const Field system = [](const Result& of) -> std::string_view {
    return of.environment().system();
  };
  const Field backend = [](const Result& of) -> std::string_view {
    return of.environment().backend();
  };
  std::vector<const LoadedResult*> runs;
  for (const LoadedResult& run : loaded.results) runs.push_back(&run);
  KeepMatching("label", filter.labels, label, runs);
  KeepMatching("system", filter.systems, system, runs);
  KeepMatching("back end", filter.backends, backend, runs);
  return runs;
}

OverviewRun RunMessage(const LoadedResult& loaded) {
  OverviewRun run;
  run.set_path(loaded.path);
  Result& result = *run.mutable_result() = loaded.result;
  result.clear_traffic();
  result.clear_blocks();
  result.clear_stragglers();
  if (!result.collectives().empty()) run.set_main_op(result.collectives(0).op());
  return run;
}

void AddCellSpreads(std::span<const Result* const> kept, Configuration& configuration) {
  struct Values {
    std::vector<double> latency_us;
    std::vector<double> busbw_gbps;
    bool is_lower_bound = false;
  };
  std::map<CellKey, Values> by_cell;
  for (const Result* result : kept) {
    for (const auto& [key, cell] : CellsOf(*result)) {
      Values& values = by_cell[key];
      if (cell->has_latency_us()) values.latency_us.push_back(cell->latency_us().p50());
      if (cell->has_busbw_gbps()) values.busbw_gbps.push_back(cell->busbw_gbps());
      values.is_lower_bound |= cell->bandwidth_is_lower_bound();
    }
  }
  for (const auto& [key, values] : by_cell) {
    results::CellSpread& cell = *configuration.add_sizes();
    SetKey(key, cell);
    if (!values.latency_us.empty()) *cell.mutable_latency_p50_us() = SpreadOf(values.latency_us);
    if (!values.busbw_gbps.empty()) *cell.mutable_busbw_gbps() = SpreadOf(values.busbw_gbps);
    if (values.is_lower_bound) cell.set_bandwidth_is_lower_bound(true);
  }
}

void AddSpreads(std::span<const Result* const> kept, std::string_view main_op,
                Configuration& configuration) {
  std::vector<double> latency_us;
  std::vector<double> per_rank_us;
  std::vector<double> total_us;
  for (const Result* result : kept) {
    const OpSummary* op = FindOp(*result, main_op);
    if (op != nullptr && op->has_latency_us()) latency_us.push_back(op->latency_us().p50());
    if (result->has_time_per_rank_us()) per_rank_us.push_back(result->time_per_rank_us());
    if (result->has_total_time_us()) total_us.push_back(result->total_time_us());
  }
  if (!latency_us.empty()) *configuration.mutable_latency_p50_us() = SpreadOf(latency_us);
  if (!per_rank_us.empty()) *configuration.mutable_time_per_rank_us() = SpreadOf(per_rank_us);
  if (!total_us.empty()) *configuration.mutable_total_time_us() = SpreadOf(total_us);
  AddCellSpreads(kept, configuration);
}

void AddConfiguration(std::span<const Rerun> reruns,
                      const std::map<const LoadedResult*, int>& index_of, Overview& overview) {
  Configuration& configuration = *overview.add_configurations();
  configuration.set_id(overview.configurations_size());
  configuration.set_first_run(index_of.at(reruns.front().run));
  const std::string main_op(overview.runs(configuration.first_run()).main_op());
  std::vector<const Result*> kept;
  for (const Rerun& rerun : reruns) {
    OverviewRun& run = *overview.mutable_runs(index_of.at(rerun.run));
    run.set_configuration(configuration.id());
    run.set_dropped(rerun.dropped);
    if (run.has_main_op()) run.set_main_op(main_op);
    if (rerun.slowdown) run.set_slowdown(*rerun.slowdown);
    if (!rerun.dropped) kept.push_back(&rerun.run->result);
  }
  configuration.set_runs(static_cast<int32_t>(kept.size()));
  configuration.set_dropped_runs(static_cast<int32_t>(reruns.size() - kept.size()));
  AddSpreads(kept, main_op, configuration);
}

void WarnOfMixedQuantities(Runs runs, Overview& overview) {
  std::vector<const LoadedResult*> timed(runs.begin(), runs.end());
  std::erase_if(timed, [](const LoadedResult* run) { return run->result.collectives().empty(); });
  std::vector<std::string> mixed = MixedAmong(runs, SourceOf);
  for (std::string& quantity : MixedAmong(runs, QuantityOf)) mixed.push_back(std::move(quantity));
  for (std::string& buffers : MixedAmong(timed, PlacementOf)) mixed.push_back(std::move(buffers));
  if (mixed.empty()) return;
  overview.add_warnings(fmt::format(
      "The tables mix quantities: the runs differ in {}. Do not rank such rows against each other.",
      Join(mixed, " and ")));
}

}  // namespace

Overview OverviewOf(const LoadedResults& loaded, const OverviewOptions& options) {
  const std::vector<const LoadedResult*> runs = Filtered(loaded, options.filter);
  Overview overview;
  overview.set_report("summary");
  overview.set_format_version(kResultFormatVersion);
  Notes notes = NotesOnOtherFiles(loaded);
  notes.Add(NoteId::kRunsFilteredOut, "Runs that the filters do not select were left out.",
            std::ssize(loaded.results) - std::ssize(runs));

  std::map<const LoadedResult*, int> index_of;
  std::vector<const LoadedResult*> finished;
  for (const LoadedResult* run : runs) {
    index_of[run] = overview.runs_size();
    *overview.add_runs() = RunMessage(*run);
    notes.Merge(NotesOf(run->result));
    if (run->result.status() == kStatusOk) finished.push_back(run);
    if (const std::string ranks = SlowGpusOf(run->result); !ranks.empty()) {
      notes.Add(NoteId::kSlowGpu, fmt::format("{} ran with a slow GPU on {}.", run->path, ranks));
    }
  }
  WarnOfMixedQuantities(runs, overview);
  for (const auto& reruns : GroupReruns(finished, options.max_slowdown, ByLabel::kYes)) {
    AddConfiguration(reruns, index_of, overview);
  }
  AddScaling(overview);
  AddRankings(overview);
  AddTrends(overview, notes);
  AddSuspects(runs, overview);
  for (const UnreadableFile& file : loaded.unreadable) {
    results::Unreadable& unreadable = *overview.add_unreadable();
    unreadable.set_path(file.path);
    unreadable.set_reason(file.reason);
  }
  StoreNotes(notes, *overview.mutable_notes());
  return overview;
}

results::Spread SpreadOf(std::span<const double> values) {
  results::Spread spread;
  spread.set_min(*std::min_element(values.begin(), values.end()));
  spread.set_mean(Mean(values));
  spread.set_max(*std::max_element(values.begin(), values.end()));
  return spread;
}

const OpSummary* FindOp(const Result& result, std::string_view op) {
  const auto& ops = result.collectives();
  const auto found = std::find_if(ops.begin(), ops.end(),
                                  [&](const OpSummary& summary) { return summary.op() == op; });
  return found == ops.end() ? nullptr : &*found;
}

}  // namespace commreplay
