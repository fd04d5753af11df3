#include "sim/topology.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "trace/base/error.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

// By link, and then by weight, so that a sum does not depend on the order in which its parts came.
void Sort(std::vector<LinkLoad>& loads) {
  constexpr int64_t kMostCompared = 4096;
  constexpr int64_t kMostIdsPerLoad = 16;
  const auto key = [](const LinkLoad& load) { return std::pair(load.link, load.weight); };
  const int64_t count = std::ssize(loads);
  const LinkId ids = count > kMostCompared ? std::ranges::max(loads, {}, key).link + 1 : 0;
  if (ids == 0 || ids > kMostIdsPerLoad * count) {
    std::ranges::sort(loads, {}, key);
    return;
  }
  // A group that spans a large job loads nearly every link, so counting is faster.
  std::vector<int32_t> places(ids);
  for (const LinkLoad& load : loads) ++places[load.link];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), 0);
  std::vector<LinkLoad> sorted(count);
  for (const LinkLoad& load : loads) sorted[places[load.link]++] = load;
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto end = sorted.begin() + places[first->link];
    if (end - first > 1) std::ranges::sort(first, end, {}, key);
    first = end;
  }
  loads = std::move(sorted);
}

constexpr int64_t kMaxLinks = int64_t{8} * kMaxRanks;

constexpr int64_t kKinds = kLinkKinds.size();

LinkLoad LoadOn(LinkKind kind, int64_t number, int direction, double weight) {
  return {.link = (number * kKinds + kind) * 2 + direction, .kind = kind, .weight = weight};
}

int64_t NumberOf(const LinkLoad& load) { return load.link / 2 / kKinds; }

// Adds up the loads on each link.
Footprint Merged(std::vector<LinkLoad> loads) {
  Sort(loads);
  size_t count = 0;
  PerLinkKind busiest{};
  for (size_t index = 0; index < loads.size(); ++index) {
    if (count > 0 && loads[count - 1].link == loads[index].link) {
      loads[count - 1].weight += loads[index].weight;
    } else {
      loads[count++] = loads[index];
    }
    const LinkLoad& total = loads[count - 1];
    busiest[total.kind] = std::max(busiest[total.kind], total.weight);
  }
  loads.resize(count);
  return {std::move(loads), busiest};
}

std::vector<int32_t> Sorted(std::span<const int32_t> ranks) {
  std::vector<int32_t> sorted(ranks.begin(), ranks.end());
  if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

Topology::Topology(const System& system)
    : node_(system.node),
      network_(system.network),
      nics_per_gpu_(system.nics_per_gpu()),
      nics_in_use_(NicsOf(node_.gpus_used, network_.nics_per_node)) {}

int64_t Topology::LeafOf(int32_t rank) const {
  const int64_t pod = PodOf(rank);
  return network_.rails ? pod * node_.gpus_used + LocalRankOf(rank) : pod;
}

// Numbered as the first rank behind it.
int64_t Topology::BridgeOf(int32_t rank) const {
  return rank - LocalRankOf(rank) % node_.gpus_per_bridge;
}

bool Topology::HasBusiestLink(int32_t domain, LinkKind kind, const Footprint& footprint) const {
  constexpr double kRounding = 1.001;
  const int64_t gpus = node_.gpus_used;
  const int64_t gpu_links_per_node = node_.mesh ? gpus * gpus : gpus;
  const int64_t links_per_node = kind == kNic ? gpus + 1 : gpu_links_per_node;
  return std::ranges::any_of(footprint.loads, [&](const LinkLoad& load) {
    return load.kind == kind && load.weight * kRounding > footprint.busiest[kind] &&
           NumberOf(load) / links_per_node / node_.nodes_per_domain == domain;
  });
}

int32_t Topology::RelayOf(const Placement& group, int32_t from, int32_t local_rank) const {
  const int32_t relay = from - LocalRankOf(from) + local_rank;
  if (node_.mesh) return from;
  return std::ranges::binary_search(group.ranks, relay) ? relay : from;
}

std::vector<std::span<const int32_t>> Topology::ByDomain(std::span<const int32_t> ranks) const {
  std::vector<std::span<const int32_t>> domains;
  while (!ranks.empty()) {
    const auto end = std::ranges::find_if(
        ranks, [&](int32_t rank) { return DomainOf(rank) != DomainOf(ranks.front()); });
    domains.emplace_back(ranks.begin(), end);
    ranks = {end, ranks.end()};
  }
  return domains;
}

int32_t Topology::NicsOf(int32_t members, int32_t per_node) const {
  return std::min(per_node, members * ((per_node + node_.gpus - 1) / node_.gpus));
}

std::vector<OtherNics> Topology::OtherNicsOf(
    std::span<const std::span<const int32_t>> domains) const {
  const int32_t own = network_.nics_per_node;
  const int32_t fitted = network_.fitted_nics_per_node;
  if (domains.size() == 1 || fitted == 0 || fitted == own) return {};
  std::set<std::vector<int32_t>> spreads;  // A domain's members, node by node.
  for (const std::span<const int32_t> domain : domains) {
    std::vector<int32_t> members(node_.nodes_per_domain);
    for (const int32_t rank : domain) ++members[NodeOf(rank) % node_.nodes_per_domain];
    spreads.insert(std::move(members));
  }
  std::vector<OtherNics> others;
  for (int32_t per_node = std::min(own, fitted); per_node <= std::max(own, fitted); ++per_node) {
    if (per_node == own) continue;
    int32_t fewest = std::numeric_limits<int32_t>::max();
    for (const std::vector<int32_t>& spread : spreads) {
      int32_t nics = 0;
      for (const int32_t members : spread) nics += NicsOf(members, per_node);
      fewest = std::min(fewest, nics);
    }
    others.push_back({per_node, fewest});
  }
  return others;
}

double Topology::GatewayBytes(const Footprint& footprint) const {
  double bytes = 0;
  for (const LinkLoad& load : footprint.loads) {
    const bool is_pool = NumberOf(load) % (node_.gpus_used + 1) == node_.gpus_used;
    if (load.kind == kNic && !is_pool) bytes = std::max(bytes, load.weight * nics_per_gpu_);
  }
  return bytes;
}

void Topology::LoadPair(int32_t from, int32_t to, double bytes, Loads& loads) const {
  if (node_.mesh) {
    const int64_t wire = int64_t{from} * node_.gpus_used + LocalRankOf(to);
    loads.push_back(LoadOn(kGpuLink, wire, kOut, bytes * (node_.gpus - 1)));
  } else {
    loads.push_back(LoadOn(kGpuLink, from, kOut, bytes));
    loads.push_back(LoadOn(kGpuLink, to, kIn, bytes));
  }
  if (node_.gpus_per_bridge > 0 && BridgeOf(from) != BridgeOf(to)) {
    loads.push_back(LoadOn(kBridge, BridgeOf(from), kOut, bytes));
    loads.push_back(LoadOn(kBridge, BridgeOf(to), kIn, bytes));
  }
}

void Topology::LoadRing(std::span<const int32_t> ranks, Loads& loads) const {
  if (ranks.size() < 2) return;
  const size_t peers = node_.mesh ? ranks.size() - 1 : 1;
  for (size_t from = 0; from < ranks.size(); ++from) {
    for (size_t offset = 1; offset <= peers; ++offset) {
      LoadPair(ranks[from], ranks[(from + offset) % ranks.size()], 1 / static_cast<double>(peers),
               loads);
    }
  }
}

void Topology::LoadAllPairs(std::span<const int32_t> ranks, Loads& loads) const {
  if (ranks.size() < 2) return;
  // Through a switch it is all the same to the links who gets the bytes, so one peer stands for
  // all.
  const bool is_switched = !node_.mesh && node_.gpus_per_bridge == 0;
  const size_t peers = is_switched ? 1 : ranks.size() - 1;
  const double bytes = is_switched ? static_cast<double>(ranks.size() - 1) : 1;
  for (size_t from = 0; from < ranks.size(); ++from) {
    for (size_t offset = 1; offset <= peers; ++offset) {
      LoadPair(ranks[from], ranks[(from + offset) % ranks.size()], bytes, loads);
    }
  }
}

void Topology::LoadNetwork(int32_t rank, Direction direction, double bytes, double spine_bytes,
                           Loads& loads) const {
  // A node or a pod has a link for each local rank, and after those one for the pool.
  const auto load_own_and_pool = [&](LinkKind kind, int64_t owner, double weight) {
    const int64_t first = owner * (node_.gpus_used + 1);
    loads.push_back(LoadOn(kind, first + LocalRankOf(rank), direction, weight / nics_per_gpu_));
    if (nics_in_use_ == node_.gpus_used * nics_per_gpu_) return;
    loads.push_back(LoadOn(kind, first + node_.gpus_used, direction, weight / nics_in_use_));
  };
  if (bytes > 0) load_own_and_pool(kNic, NodeOf(rank), bytes);
  // Without oversubscription the NICs below an uplink fill first.
  if (spine_bytes == 0 || network_.oversubscription == 1) return;
  const double weight = spine_bytes * network_.oversubscription / network_.nodes_per_leaf;
  if (network_.rails) {
    load_own_and_pool(kUplink, PodOf(rank), weight);
  } else {
    loads.push_back(LoadOn(kUplink, PodOf(rank), direction, weight / network_.nics_per_node));
  }
}

// The relay's own link is left out: it takes in no more than its NICs send.
void Topology::LoadSending(int32_t from, int32_t relay, double bytes, double spine_bytes,
                           Loads& loads) const {
  if (relay != from) loads.push_back(LoadOn(kGpuLink, from, kOut, bytes));
  LoadNetwork(relay, kOut, bytes, spine_bytes, loads);
}

Placement Topology::Place(std::span<const int32_t> ranks) const {
  const std::vector<int32_t> sorted = Sorted(ranks);
  const bool has_pairs = node_.mesh || node_.gpus_per_bridge > 0;
  const int64_t wires_per_node = has_pairs ? node_.gpus_used * node_.gpus_used : 0;
  if ((NodeOf(sorted.back()) + 1) * wires_per_node > kMaxLinks) {
    throw Error("the machine would have more than {} wires; check the GPUs per node", kMaxLinks);
  }
  const auto domains = ByDomain(sorted);
  Placement placement{.ranks = sorted,
                      .members = static_cast<int32_t>(ranks.size()),
                      .domains = static_cast<int32_t>(domains.size()),
                      .other_nics = OtherNicsOf(domains)};
  Loads loads;
  loads.reserve(4 * ranks.size());  // Most have a GPU link and a NIC, each way.
  for (size_t at = 0; at < domains.size(); ++at) {
    const std::span<const int32_t> domain = domains[at];
    placement.most_in_a_domain =
        std::max(placement.most_in_a_domain, static_cast<int32_t>(domain.size()));
    LoadRing(domain, loads);
    if (domains.size() == 1) break;

    // The domain's byte is spread evenly over the NICs that its members can drive.
    std::map<int32_t, int32_t> members_of_node;
    for (const int32_t rank : domain) ++members_of_node[NodeOf(rank)];
    const auto nics_of = [&](int32_t members) {
      return static_cast<double>(NicsOf(members, network_.nics_per_node));
    };
    double nics = 0;
    for (const auto& [node, members] : members_of_node) nics += nics_of(members);
    for (const Direction direction : {kOut, kIn}) {
      // A ring keeps to its rail, so it meets the spine only between two pods.
      const size_t neighbour = (at + (direction == kOut ? 1 : domains.size() - 1)) % domains.size();
      const bool leaves_pod = PodOf(domains[neighbour].front()) != PodOf(domain.front());
      for (const int32_t rank : domain) {
        const int32_t members = members_of_node[NodeOf(rank)];
        const double bytes = nics_of(members) / members / nics;
        LoadNetwork(rank, direction, bytes, leaves_pod ? bytes : 0, loads);
      }
    }
  }
  placement.footprint = Merged(std::move(loads));
  return placement;
}

// Counts of some ranks, from which those of an all_to_all's messages follow.
struct Topology::RankCounts {
  using LeafAndLocalRank = std::pair<int64_t, int32_t>;
  std::map<int32_t, int32_t> with_local_rank;
  std::map<LeafAndLocalRank, int32_t> receivers;  // With that local rank, under that leaf.
  std::map<LeafAndLocalRank, int32_t> senders;    // That reach that local rank through that leaf.
};

Topology::RankCounts Topology::CountRanks(const Placement& group, std::span<const int32_t> ranks,
                                          std::span<const int32_t> local_ranks) const {
  RankCounts counts;
  for (const int32_t rank : ranks) {
    ++counts.with_local_rank[LocalRankOf(rank)];
    ++counts.receivers[{LeafOf(rank), LocalRankOf(rank)}];
    for (const int32_t local_rank : local_ranks)
      ++counts.senders[{LeafOf(RelayOf(group, rank, local_rank)), local_rank}];
  }
  return counts;
}

Exchange Topology::EvenAllToAll(const Placement& group) const {
  std::vector<int32_t> local_ranks;
  for (const auto& [local_rank, count] : CountRanks(group, group.ranks, {}).with_local_rank)
    local_ranks.push_back(local_rank);
  RankCounts all = CountRanks(group, group.ranks, local_ranks);

  Exchange exchange{.own_bytes = 1, .rank_bytes = group.members - 1.0};
  Loads loads;
  for (const std::span<const int32_t> domain : ByDomain(group.ranks)) {
    const int32_t remote = group.members - static_cast<int32_t>(domain.size());
    if (domain.size() > 1) exchange.domain_bytes = 1;
    if (remote > 0) exchange.network_bytes = 1;
    exchange.network_peers = std::max(exchange.network_peers, remote);
    exchange.rank_network_bytes = exchange.network_peers;

    Loads own;
    LoadAllPairs(domain, own);
    RankCounts local = CountRanks(group, domain, local_ranks);
    for (const int32_t rank : domain) {
      for (const int32_t local_rank : local_ranks) {
        const int32_t peers = all.with_local_rank[local_rank] - local.with_local_rank[local_rank];
        if (peers == 0) continue;
        const int32_t relay = RelayOf(group, rank, local_rank);
        const RankCounts::LeafAndLocalRank way = {LeafOf(relay), local_rank};
        LoadSending(rank, relay, peers, peers - (all.receivers[way] - local.receivers[way]), own);
      }
      const RankCounts::LeafAndLocalRank way = {LeafOf(rank), LocalRankOf(rank)};
      LoadNetwork(rank, kIn, remote, remote - (all.senders[way] - local.senders[way]), own);
    }
    std::ranges::copy(Merged(std::move(own)).loads, std::back_inserter(loads));
  }
  exchange.footprint = Merged(std::move(loads));
  exchange.gateway_bytes = GatewayBytes(exchange.footprint);
  return exchange;
}

ExchangeBuilder::ExchangeBuilder(const Topology& topology, const Placement& group,
                                 std::span<const int32_t> ranks)
    : topology_(topology), group_(group) {
  members_.reserve(ranks.size());
  for (const int32_t rank : ranks) {
    members_.push_back(
        {rank, topology.DomainOf(rank), topology.LocalRankOf(rank), topology.LeafOf(rank)});
  }
}

void ExchangeBuilder::Add(int32_t from, int32_t to, double bytes) {
  if (bytes == 0) return;
  Member& sender = members_[from];
  Member& receiver = members_[to];
  if (sender.rank == receiver.rank) {
    exchange_.own_bytes = std::max(exchange_.own_bytes, bytes);
    return;
  }
  exchange_.rank_bytes = std::max(exchange_.rank_bytes, sender.sent_bytes += bytes);
  if (sender.domain == receiver.domain) {
    exchange_.domain_bytes = std::max(exchange_.domain_bytes, bytes);
    topology_.LoadPair(sender.rank, receiver.rank, bytes, exchange_.footprint.loads);
  } else {
    AddAcrossDomains(sender, receiver, bytes);
  }
}

void ExchangeBuilder::AddAcrossDomains(Member& sender, Member& receiver, double bytes) {
  const auto [entry, is_new] = sender.routes.try_emplace(receiver.local_rank);
  Route& route = entry->second;
  if (is_new) {
    route.relay = topology_.RelayOf(group_, sender.rank, receiver.local_rank);
    route.leaf = topology_.LeafOf(route.relay);
  }
  for (NetworkTotal* total : {&route.sent, &receiver.received}) {
    total->bytes += bytes;
    if (route.leaf != receiver.leaf) total->spine_bytes += bytes;
  }
  exchange_.network_bytes = std::max(exchange_.network_bytes, bytes);
  exchange_.rank_network_bytes = std::max(
      {exchange_.rank_network_bytes, sender.sent_network_bytes += bytes, receiver.received.bytes});
  exchange_.network_peers =
      std::max({exchange_.network_peers, ++sender.network_peers[Topology::kOut],
                ++receiver.network_peers[Topology::kIn]});
}

Exchange ExchangeBuilder::Build() && {
  std::vector<LinkLoad>& loads = exchange_.footprint.loads;
  for (const Member& member : members_) {
    for (const auto& [local_rank, route] : member.routes) {
      topology_.LoadSending(member.rank, route.relay, route.sent.bytes, route.sent.spine_bytes,
                            loads);
    }
    topology_.LoadNetwork(member.rank, Topology::kIn, member.received.bytes,
                          member.received.spine_bytes, loads);
  }
  exchange_.footprint = Merged(std::move(loads));
  exchange_.gateway_bytes = topology_.GatewayBytes(exchange_.footprint);
  return std::move(exchange_);
}

Exchange RingExchange(const Topology& topology, const Placement& group,
                      std::span<const int32_t> ranks) {
  ExchangeBuilder builder(topology, group, ranks);
  const auto size = static_cast<int32_t>(ranks.size());
  for (int32_t member = 0; member < size; ++member) builder.Add(member, (member + 1) % size, 1);
  return std::move(builder).Build();
}

}  // namespace commreplay
