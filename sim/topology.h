#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "sim/system.h"

namespace commreplay {

// A GPU's link within its domain, NICs, leaf switches' links to the spine, and the link that a few
// GPUs on PCIe share towards the rest of their node.
enum LinkKind : uint8_t { kGpuLink, kNic, kUplink, kBridge };
inline constexpr std::array kLinkKinds = {kGpuLink, kNic, kUplink, kBridge};
using PerLinkKind = std::array<double, kLinkKinds.size()>;

// Each direction of a link has an id of its own.
using LinkId = int64_t;

struct LinkLoad {
  LinkId link = 0;
  LinkKind kind = kGpuLink;
  int32_t copies = 1;  // Folded, so many alike operations load the link at once.
  // Bytes for each byte of traffic, scaled to the rate of a GPU's whole link or of one NIC: a wire
  // with a seventh of that rate counts its bytes seven times.
  double weight = 0;
};

// The links that a pattern of traffic loads, each once.
struct Footprint {
  std::vector<LinkLoad> loads;
  PerLinkKind busiest{};  // The largest weight of each kind.
};

// The NICs that a group's poorest domain could drive, if each node had so many.
struct OtherNics {
  int32_t per_node = 0;
  int32_t nics = 0;
};

// Where a group's members sit.
struct Placement {
  std::vector<int32_t> ranks;  // Sorted.
  int32_t members = 0;
  int32_t domains = 0;
  int32_t most_in_a_domain = 0;
  // Of a ring or a tree: each member sends one byte within its domain, and each domain one byte to
  // the next.
  Footprint footprint;
  // Across domains: for each count from the system's own to the one that it was fitted with.
  std::vector<OtherNics> other_nics;
};

// Messages that go straight from rank to rank, all at once. Each size is the largest of its kind.
struct Exchange {
  double own_bytes = 0;           // From a rank to itself.
  double domain_bytes = 0;        // To one peer in the same domain.
  double network_bytes = 0;       // To one peer in another.
  double rank_bytes = 0;          // From one rank to all others.
  double rank_network_bytes = 0;  // To those in other domains.
  double gateway_bytes = 0;       // Between one GPU and its NICs, with what it relays for others.
  int32_t network_peers = 0;
  Footprint footprint;
};

// The wiring of a system, with ranks filling its nodes in order.
//
// A node's NICs are a pool, of which one rank can drive System::nics_per_gpu. So traffic loads two
// links of kind kNic: the rank's, and the node's where that can fill first. No route depends on the
// number of NICs, only these rates do, which is why another NIC is never slower.
class Topology {
 public:
  explicit Topology(const System& system);

  // An Error if the machine up to these ranks has too many links to keep track of.
  [[nodiscard]] Placement Place(std::span<const int32_t> ranks) const;

  // Every member sends one byte to every member, itself included. Takes no quadratic time.
  [[nodiscard]] Exchange EvenAllToAll(const Placement& group) const;

  [[nodiscard]] int32_t DomainOf(int32_t rank) const {
    return NodeOf(rank) / node_.nodes_per_domain;
  }

  // Traffic among ranks that are moved by so many loads the same links, moved as well.
  [[nodiscard]] int64_t RanksPerRepeat() const {
    const int64_t pod = network_.oversubscription == 1 ? 1 : network_.nodes_per_leaf;
    return node_.gpus_used * std::lcm<int64_t>(node_.nodes_per_domain, pod);
  }

  // Whether no link of that kind, GPU link or NIC, is busier than one in this domain.
  [[nodiscard]] bool HasBusiestLink(int32_t domain, LinkKind kind,
                                    const Footprint& footprint) const;

 private:
  friend class ExchangeBuilder;
  enum Direction : uint8_t { kOut, kIn };
  using Loads = std::vector<LinkLoad>;
  struct RankCounts;

  [[nodiscard]] int32_t NodeOf(int32_t rank) const { return rank / node_.gpus_used; }
  [[nodiscard]] int32_t LocalRankOf(int32_t rank) const { return rank % node_.gpus_used; }
  [[nodiscard]] int64_t BridgeOf(int32_t rank) const;
  // The nodes of a pod hang on the same leaf switches.
  [[nodiscard]] int32_t PodOf(int32_t rank) const { return NodeOf(rank) / network_.nodes_per_leaf; }
  // The leaf switch of a rank's NICs. With rails, each local rank of a pod has its own.
  [[nodiscard]] int64_t LeafOf(int32_t rank) const;
  // The rank whose NICs carry what `from` sends to another domain's rank with `local_rank`. With
  // PXN that is the member with that local rank on its own node, so that the message keeps to the
  // receiver's rail.
  [[nodiscard]] int32_t RelayOf(const Placement& group, int32_t from, int32_t local_rank) const;

  [[nodiscard]] RankCounts CountRanks(const Placement& group, std::span<const int32_t> ranks,
                                      std::span<const int32_t> local_ranks) const;

  // Sorted ranks, cut into those of each domain.
  [[nodiscard]] std::vector<std::span<const int32_t>> ByDomain(
      std::span<const int32_t> ranks) const;

  // That so many members on one node can drive, if it has `per_node`.
  [[nodiscard]] int32_t NicsOf(int32_t members, int32_t per_node) const;
  [[nodiscard]] std::vector<OtherNics> OtherNicsOf(
      std::span<const std::span<const int32_t>> domains) const;

  [[nodiscard]] double GatewayBytes(const Footprint& footprint) const;

  void LoadPair(int32_t from, int32_t to, double bytes, Loads& loads) const;
  // Every rank of one domain sends a byte on: to the next, or on a mesh spread over all.
  void LoadRing(std::span<const int32_t> ranks, Loads& loads) const;
  // Every rank of one domain sends a byte to each of the others.
  void LoadAllPairs(std::span<const int32_t> ranks, Loads& loads) const;
  // `spine_bytes` are those of the `bytes` that also leave their leaf.
  void LoadNetwork(int32_t rank, Direction direction, double bytes, double spine_bytes,
                   Loads& loads) const;
  void LoadSending(int32_t from, int32_t relay, double bytes, double spine_bytes,
                   Loads& loads) const;

  System::Node node_;
  System::Network network_;
  int32_t nics_per_gpu_;
  int32_t nics_in_use_;  // On a full node.
};

// Gathers any messages within one group into an Exchange.
class ExchangeBuilder {
 public:
  // `ranks` are the members that send or receive; Add names them by their place in it.
  ExchangeBuilder(const Topology& topology, const Placement& group, std::span<const int32_t> ranks);

  void Add(int32_t from, int32_t to, double bytes);
  [[nodiscard]] Exchange Build() &&;

 private:
  struct NetworkTotal {
    double bytes = 0;
    double spine_bytes = 0;
  };
  // The way from one rank to all others with one local rank.
  struct Route {
    int32_t relay = 0;
    int64_t leaf = 0;
    NetworkTotal sent;
  };
  struct Member {
    int32_t rank = 0;
    int32_t domain = 0;
    int32_t local_rank = 0;
    int64_t leaf = 0;
    std::map<int32_t, Route> routes;  // By the receiver's local rank.
    double sent_bytes = 0;
    double sent_network_bytes = 0;
    NetworkTotal received;
    std::array<int32_t, 2> network_peers{};  // By direction.
  };

  void AddAcrossDomains(Member& sender, Member& receiver, double bytes);

  const Topology& topology_;
  const Placement& group_;
  std::vector<Member> members_;
  Exchange exchange_;
};

// Every rank sends one byte to the next, and the last to the first.
Exchange RingExchange(const Topology& topology, const Placement& group,
                      std::span<const int32_t> ranks);

}  // namespace commreplay
