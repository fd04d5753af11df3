#include "report/step/call_sites.h"

#include <algorithm>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "trace/base/text.h"
#include "trace/compute/breakdown.h"

namespace commreplay {
namespace {

constexpr size_t kMostSites = 100;

// A start or an end of communication.
struct Edge {
  int64_t time_ns = 0;
  int32_t change = 0;  // In the number of calls that run.
  size_t call = 0;
};

struct Share {
  double time_ns = 0;
  double exposed_ns = 0;
};

std::vector<Share> SharesOf(std::span<const ActivityTime> calls, const Intervals& compute) {
  std::vector<Edge> edges;
  for (size_t call = 0; call < calls.size(); ++call) {
    edges.push_back({calls[call].start_ns, 1, call});
    edges.push_back({calls[call].end_ns, -1, call});
  }
  std::ranges::stable_sort(edges, {}, &Edge::time_ns);
  // A call's share is what `so_far` gains between its start and its end.
  std::vector<Share> shares(calls.size());
  Share so_far;
  int32_t running = 0;
  int64_t now_ns = 0;
  for (const Edge& edge : edges) {
    if (running > 0 && edge.time_ns > now_ns) {
      const int64_t hidden_ns = compute.WithinNs({now_ns, edge.time_ns});
      so_far.time_ns += static_cast<double>(edge.time_ns - now_ns) / running;
      so_far.exposed_ns += static_cast<double>(edge.time_ns - now_ns - hidden_ns) / running;
    }
    shares[edge.call].time_ns -= edge.change * so_far.time_ns;
    shares[edge.call].exposed_ns -= edge.change * so_far.exposed_ns;
    running += edge.change;
    now_ns = edge.time_ns;
  }
  return shares;
}

}  // namespace

void CallSiteTally::Add(const WorkGraph& graph, std::span<const Call> calls,
                        std::span<const ActivityTime> times, const Intervals& compute,
                        size_t ranks) {
  std::vector<ActivityTime> communication;
  std::vector<Sums*> sites;
  auto call = calls.begin();
  for (size_t id = 0; id < times.size(); ++id) {
    const Activity& activity = graph.activities[id];
    if (!IsCommunication(activity.kind)) continue;
    const std::string_view op = activity.kind == WorkKind::kCall ? Name((call++)->op) : "";
    communication.push_back(times[id]);
    sites.push_back(&sites_[{graph.labels[activity.label], op}]);
  }
  const auto weight = static_cast<double>(ranks);
  const std::vector<Share> shares = SharesOf(communication, compute);
  for (size_t index = 0; index < shares.size(); ++index) {
    sites[index]->calls += weight;
    sites[index]->time_ns += weight * shares[index].time_ns;
    sites[index]->exposed_ns += weight * shares[index].exposed_ns;
  }
  ranks_ += weight;
}

void CallSiteTally::Finish(Result& result) const {
  std::vector<std::pair<decltype(sites_)::key_type, Sums>> ranked(sites_.begin(), sites_.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) {
    return std::tuple(entry.second.exposed_ns, entry.second.time_ns);
  });
  for (size_t index = 0; index < ranked.size(); ++index) {
    const auto& [key, sums] = ranked[index];
    if (index < kMostSites) {
      results::CallSite& added = *result.add_call_sites();
      added.set_name(Printable(key.first));
      added.set_op(std::string(key.second));
    } else if (index == kMostSites) {
      result.add_call_sites()->set_others(true);
    }
    results::CallSite& site = *result.mutable_call_sites()->rbegin();
    site.set_calls(site.calls() + sums.calls / ranks_);
    site.set_time_us(site.time_us() + sums.time_ns / ranks_ / 1e3);
    site.set_exposed_us(site.exposed_us() + sums.exposed_ns / ranks_ / 1e3);
  }
}

}  // namespace commreplay
