#include "replay/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "replay/host.h"
#include "replay/wire.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

struct HostOfRank {
  int32_t number = 0;
  std::string name;

  static void Fields(auto& self, const auto& visit) { visit(self.number, self.name); }
};

}  // namespace

void DescribeHosts(Job& job, Environment& environment) {
  std::map<std::string, int32_t> namesakes;
  for (const std::string& bytes : job.Gather(Pack(HostOfRank{job.place().host, HostName()}))) {
    const auto host = Unpack<HostOfRank>(bytes);
    if (host.number == std::ssize(environment.hosts)) {
      const int32_t count = ++namesakes[host.name];
      environment.hosts.push_back(count == 1 ? host.name : fmt::format("{}#{}", host.name, count));
      environment.ranks_per_node.push_back(0);
    }
    environment.places.push_back({.host = environment.hosts[host.number]});
    ++environment.ranks_per_node[host.number];
  }
  if (!job.is_leader()) return;
  environment.nodes = static_cast<int32_t>(environment.hosts.size());
  environment.gpus_per_node = std::ranges::max(environment.ranks_per_node);
}

void NoteSeparatedRanks(const Trace& trace, std::span<const RankPlace> places, Notes& notes) {
  struct Node {
    std::vector<int32_t> ranks;
    std::set<std::string_view> hosts_now;
  };
  std::map<std::string_view, Node> nodes;
  for (const RankTrace& rank : trace.ranks) {
    if (rank.host.empty()) continue;
    Node& node = nodes[rank.host];
    node.ranks.push_back(rank.rank);
    node.hosts_now.insert(places[rank.rank].host);
  }
  std::erase_if(nodes, [](const auto& entry) { return entry.second.hosts_now.size() == 1; });
  if (nodes.empty()) return;
  const auto& [name, first] =
      *std::ranges::min_element(nodes, {}, [](const auto& entry) { return entry.second.ranks[0]; });
  const int64_t others = std::ssize(nodes) - 1;
  notes.Add(NoteId::kRanksSeparated,
            fmt::format("Ranks that shared a node in the job no longer do: {} ran on {}, and here "
                        "on {}{}. Their calls take other links than they did; place the ranks as "
                        "the job did.",
                        FormatRanks(first.ranks), name, Plural(std::ssize(first.hosts_now), "host"),
                        others > 0 ? ", as with " + Plural(others, "other node") : ""),
            std::ssize(nodes));
}

}  // namespace commreplay
