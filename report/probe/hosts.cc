#include "report/probe/hosts.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "report/statistics.h"

namespace commreplay {
namespace {

// Slowdowns. Zero where nothing was judged.
struct HostSlowdowns {
  std::string host;
  std::map<std::string, double> by_kind;  // The worst of each.
  std::map<int32_t, double> by_rail;      // The median over partners, so that a bad one is lost.
  double worst = 0;
};

std::vector<HostSlowdowns> SlowdownsOfHosts(const Probe& probe) {
  std::map<std::string, HostSlowdowns> by_name;
  std::map<std::pair<std::string, int32_t>, std::vector<double>> on_rails;
  const auto add = [&](const std::string& name, const std::string& kind, double slowdown) {
    HostSlowdowns& host = by_name[name];
    host.host = name;
    host.by_kind[kind] = std::max(host.by_kind[kind], slowdown);
    host.worst = std::max(host.worst, slowdown);
  };
  for (const results::ProbeTest& test : probe.tests()) {
    if (!test.has_slowdown()) continue;
    if (test.has_rail()) {
      on_rails[{test.host(), test.rail()}].push_back(test.slowdown());
      on_rails[{test.peer_host(), test.rail()}].push_back(test.slowdown());
    } else {
      add(test.host(), test.kind(), test.slowdown());
    }
  }
  for (auto& [end, slowdowns] : on_rails) {
    const double median = Median(std::move(slowdowns));
    add(end.first, std::string(Name(ProbeTest::kRail)), median);
    by_name[end.first].by_rail[end.second] = median;
  }
  std::vector<HostSlowdowns> hosts;
  hosts.reserve(by_name.size());
  for (auto& [name, host] : by_name) hosts.push_back(std::move(host));
  std::ranges::stable_sort(hosts, std::greater(), &HostSlowdowns::worst);
  return hosts;
}

}  // namespace

Table ProbedHostsTable(const Probe& probe) {
  Table table{.name = "hosts",
              .title = "Hosts",
              .caption = "The worst slowdown of each kind. A rail's is its median over partners.",
              .columns = {{"host", "host"},
                          {"copy_slowdown", "copy", Unit::kRatio},
                          {"gpu_pair_slowdown", "GPU pair", Unit::kRatio},
                          {"host_slowdown", "whole host", Unit::kRatio},
                          {"rail_slowdown", "rail", Unit::kRatio}},
              .brief_rows = 10};
  for (HostSlowdowns& host : SlowdownsOfHosts(probe)) {
    Row& row = table.rows.emplace_back(Row{host.host});
    for (const ProbeTest::Kind kind : kProbeKinds) {
      const double slowdown = host.by_kind[std::string(Name(kind))];
      row.push_back(KnownIf(slowdown > 0, slowdown));
    }
  }
  return table;
}

Chart ProbedHostsChart(const Probe& probe) {
  constexpr size_t kMostHosts = 32;
  std::vector<HostSlowdowns> hosts = SlowdownsOfHosts(probe);
  const bool is_cut = hosts.size() > kMostHosts;
  if (is_cut) hosts.resize(kMostHosts);
  std::set<std::string> kinds;
  std::set<int32_t> rails;
  for (const HostSlowdowns& host : hosts) {
    for (const auto& [kind, slowdown] : host.by_kind) kinds.insert(kind);
    for (const auto& [rail, slowdown] : host.by_rail) rails.insert(rail);
  }
  kinds.erase(std::string(Name(ProbeTest::kRail)));

  HeatMap map{.x_label = "test",
              .y_label = "host",
              .value = {"slowdown", Unit::kRatio},
              .column_labels = {kinds.begin(), kinds.end()}};
  for (const int32_t rail : rails) map.column_labels.push_back(fmt::format("rail {}", rail));
  for (HostSlowdowns& host : hosts) {
    map.row_labels.push_back(host.host);
    for (const std::string& kind : kinds) map.values.push_back(host.by_kind[kind]);
    for (const int32_t rail : rails) map.values.push_back(host.by_rail[rail]);
  }
  return {
      .title = is_cut ? fmt::format("The {} slowest hosts", kMostHosts) : "Each host's slowdown",
      .caption = "A bad host is a row, a bad NIC a cell, and a bad rail a column.",
      .plot = std::move(map),
      .leads = true};
}

}  // namespace commreplay
