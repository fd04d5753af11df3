#include "report/reruns.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "report/statistics.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

using ConfigurationKey = std::tuple<std::string, std::string, Traits, std::vector<CellKey>>;

ConfigurationKey ConfigurationOf(const Result& result, ByLabel by_label) {
  std::vector<CellKey> cells;
  for (const auto& [key, cell] : CellsOf(result)) cells.push_back(key);
  return {std::string(by_label == ByLabel::kYes ? result.label() : std::string()),
          std::string(result.fingerprint()), TraitsOf(result), std::move(cells)};
}

void MarkSlowRuns(std::vector<Rerun>& reruns, double max_slowdown) {
  std::vector<double> scores_us;
  double fastest_us = std::numeric_limits<double>::infinity();
  for (const Rerun& rerun : reruns) {
    scores_us.push_back(RerunScoreUs(rerun.run->result));
    if (scores_us.back() > 0) fastest_us = std::min(fastest_us, scores_us.back());
  }
  for (size_t index = 0; index < reruns.size(); ++index) {
    if (scores_us[index] == 0) continue;
    reruns[index].slowdown = scores_us[index] / fastest_us;
    // A simulation has no bad days: if it is slower, something was changed.
    reruns[index].dropped = *reruns[index].slowdown > max_slowdown &&
                            reruns[index].run->result.source() != Name(Source::kSimulated);
  }
}

}  // namespace

double RerunScoreUs(const Result& result) {
  std::vector<double> latencies_us;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) {
      if (cell.latency_us().p50() > 0) latencies_us.push_back(cell.latency_us().p50());
    }
  }
  return latencies_us.empty() ? result.total_time_us() : Median(std::move(latencies_us));
}

std::vector<std::vector<Rerun>> GroupReruns(Runs runs, double max_slowdown, ByLabel by_label) {
  std::vector<std::vector<Rerun>> groups;
  std::map<ConfigurationKey, size_t> group_of;
  for (const LoadedResult* run : runs) {
    const auto [entry, is_new] =
        group_of.emplace(ConfigurationOf(run->result, by_label), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back({run});
  }
  for (std::vector<Rerun>& reruns : groups) MarkSlowRuns(reruns, max_slowdown);
  return groups;
}

std::string WhyDropped(double slowdown) {
  return "it took " + FormatNumber(slowdown, Unit::kRatio) + " as long as the fastest rerun";
}

}  // namespace commreplay
