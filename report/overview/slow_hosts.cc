#include "report/overview/slow_hosts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "report/overview/workload.h"
#include "report/reruns.h"
#include "report/suspects/suspects.h"

namespace commreplay {
namespace {

// A lasting change that also hit hosts which ran before it is the cluster's, and not that of the
// hosts that happened to come later. Gives each run the last such change before it.
std::map<const LoadedResult*, int32_t> PeriodsOf(Runs runs, const results::Overview& overview) {
  std::map<const LoadedResult*, int32_t> periods;
  for (const results::Trend& trend : overview.trends()) {
    const auto hosts_of = [&](const results::TrendPoint& point) -> const auto& {
      return runs[point.run()]->result.environment().hosts();
    };
    for (const results::LastingChange& change : trend.changes()) {
      const auto end = trend.points().end();
      const auto first = std::find_if(trend.points().begin(), end, [&](const auto& point) {
        return point.run() == change.first_run();
      });
      std::set<std::string> earlier;
      std::for_each(trend.points().begin(), first, [&](const results::TrendPoint& point) {
        earlier.insert(hosts_of(point).begin(), hosts_of(point).end());
      });
      const auto is_earlier = [&](const std::string& host) { return earlier.contains(host); };
      const auto hit_earlier_hosts = [&](const results::TrendPoint& point) {
        return point.level_us() == change.after_us() &&
               std::all_of(hosts_of(point).begin(), hosts_of(point).end(), is_earlier);
      };
      if (std::none_of(first, end, hit_earlier_hosts)) continue;
      std::for_each(first, end, [&](const results::TrendPoint& point) {
        periods[runs[point.run()]] = change.first_run() + 1;
      });
    }
  }
  return periods;
}

}  // namespace

void AddSuspects(Runs runs, results::Overview& overview) {
  std::vector<const LoadedResult*> placed(runs.begin(), runs.end());
  std::erase_if(placed, [](const LoadedResult* run) {
    return run->result.status() != kStatusOk || run->result.environment().hosts().empty();
  });
  std::map<const LoadedResult*, int32_t> periods = PeriodsOf(runs, overview);
  std::vector<Observation> observations;
  int configuration = 0;
  for (const std::vector<Rerun>& reruns : GroupReruns(placed, kDefaultMaxSlowdown, ByLabel::kNo)) {
    ++configuration;
    for (const Rerun& rerun : reruns) {
      const Result& result = rerun.run->result;
      std::vector<UsedPart> hosts;
      for (const std::string& host : result.environment().hosts()) hosts.push_back({host});
      const std::string peers = fmt::format("{}/{}", configuration, periods[rerun.run]);
      // Large sizes make most of a run's time, and would hide a host that adds only latency.
      observations.push_back({rerun.run->path, peers + " whole", hosts, RunTimeUs(result)});
      observations.push_back({rerun.run->path, peers + " median", hosts, RerunScoreUs(result)});
    }
  }
  for (Suspect& suspect : FindSuspects(observations)) *overview.add_suspects() = std::move(suspect);
}

}  // namespace commreplay
