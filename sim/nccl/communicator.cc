#include "sim/nccl/communicator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "trace/base/error.h"

// The figures are those of NCCL's graph/search.cc, connect.cc and paths.cc.
namespace commreplay {
namespace {

// The rates in GB/s that the search tries for a route, fastest first.
constexpr auto kOlderWithin = std::to_array<double>({40, 30, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3});
constexpr auto kOlderAcross = std::to_array<double>(
    {48, 30, 28, 24, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12});
constexpr auto kHopperWithin = std::to_array<double>({60, 50, 40, 30, 24, 20, 15, 12, 11, 6, 3});
constexpr auto kHopperAcross = std::to_array<double>(
    {48, 45, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12});
constexpr auto kBlackwellWithin =
    std::to_array<double>({90, 80, 70, 60, 50, 45, 40, 30, 24, 20, 19, 18});
constexpr auto kBlackwellAcross = std::to_array<double>(
    {96, 86, 80, 48, 45.1, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12});

struct Generation {
  std::span<const double> rates_within;
  std::span<const double> rates_across;
  int32_t nvlinks = 0;
  double nvlink_gb_per_s = 0;
  double pcie_gb_per_s = 0;
};

// By GpuGeneration. AMD's GPUs are given Hopper's figures.
constexpr auto kGenerations = std::to_array<Generation>({
    {kOlderWithin, kOlderAcross, 6, 20, 12},
    {kOlderWithin, kOlderAcross, 12, 20, 24},
    {kHopperWithin, kHopperAcross, 18, 20.6, 48},
    {kBlackwellWithin, kBlackwellAcross, 18, 40.1, 96},
    {kHopperWithin, kHopperAcross, 18, 20.6, 48},
});

// Past a PCIe bridge, traffic goes through the CPU.
constexpr double kThroughCpuGbPerS = 20;
// Blackwell's PCIe cards have the generation before that of its servers' NICs.
constexpr double kMostPcieCardGbPerS = 48;

int32_t TimesItFits(double part, double whole) { return static_cast<int32_t>(whole / part + 1e-6); }

int32_t PowerOfTwoFrom(int32_t number) {
  return static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(number)));
}

// Nodes are built with 1, 2 or 4 GPUs to a NIC, or NICs to a GPU. What the search would make of any
// other count depends on wiring that we do not know, so it gets the next such count below.
int32_t EvenlyDealt(int32_t nics, int32_t gpus) {
  if (nics >= gpus)
    return gpus * static_cast<int32_t>(std::bit_floor(static_cast<uint32_t>(nics / gpus)));
  return nics == 0 ? 0 : gpus / PowerOfTwoFrom((gpus + nics - 1) / nics);
}

// NCCL tries orders of GPUs and NICs. Where all are alike, what it finds follows from their rates.
class Search {
 public:
  Search(const System& system, const GroupLayout& layout, NcclRelease release)
      : system_(system),
        layout_(layout),
        release_(release),
        generation_(kGenerations.at(static_cast<size_t>(system.node.gpu))),
        rates_(layout.spans() ? generation_.rates_across : generation_.rates_within),
        is_hopper_or_later_(system.node.gpu >= GpuGeneration::kHopper),
        // From Hopper on, a GPU's NICs are the ports of one card, or its plugin joins them.
        joined_nics_(is_hopper_or_later_
                         ? std::max(1, EvenlyDealt(system.network.nics_per_node, system.node.gpus) /
                                           system.node.gpus)
                         : 1),
        nics_(std::max(1, EvenlyDealt(layout.nics, layout.most_in_a_domain) / joined_nics_)),
        nic_gb_per_s_(system.network.nic_gbps / 8 * joined_nics_) {}

  [[nodiscard]] int32_t most_channels() const { return release_.minor >= 25 ? 64 : 32; }

  [[nodiscard]] NcclGraph Rings() const {
    const double fastest = FastestUpTo(layout_.spans() ? nic_gb_per_s_ : PairGbPerS());
    NcclGraph best{std::max(1, RoutesAt(fastest)), fastest, fastest};
    // The search runs out of time before it finds a small gain across domains.
    const double least_gain = layout_.spans() ? 1.1 : 1.0001;
    for (const double rate : rates_) {
      if (rate >= fastest) continue;
      if (rate <= 0.49 * best.intra_gb_per_s) break;
      if (RoutesAt(rate) * rate > least_gain * best.routes * best.intra_gb_per_s) {
        best = {RoutesAt(rate), rate, rate};
      }
    }
    return Doubled(best);
  }

  // As many as the rings. Across domains they then take more of the GPUs' links, if there is room.
  [[nodiscard]] NcclGraph Trees(NcclGraph rings) const {
    if (layout_.spans() && layout_.most_in_a_domain > 1) {
      rings.intra_gb_per_s = Raised(rings.inter_gb_per_s, RoomGbPerS() / rings.routes);
    }
    return rings;
  }

  // A route for each GPU that reduces a share, which NCCL calls a head.
  [[nodiscard]] NcclGraph Nvls() const {
    int32_t heads = std::min(layout_.most_in_a_domain, release_.minor >= 20 ? 32 : 8);
    if (layout_.spans()) heads = std::min(heads, nics_);
    if (!system_.nvls.available || layout_.most_in_a_domain <= 2 || heads < 2) return {};
    // A head's own share passes its link twice.
    const double share = NvlinkGbPerS() / (heads + 1);
    const double intra = FastestUpTo(layout_.spans() ? std::min(share, nic_gb_per_s_) : share);
    const int32_t nics_per_head = nics_ / heads;
    return {heads, intra,
            Raised(intra, layout_.spans() ? nic_gb_per_s_ * nics_per_head : rates_[0])};
  }

  [[nodiscard]] int32_t Channels(const NcclGraph& rings) const {
    const int32_t channels = std::min(most_channels(), 2 * rings.routes);
    const bool has_few_fast_routes =
        is_hopper_or_later_ && layout_.spans() && rings.intra_gb_per_s > 45 && channels < 16;
    return has_few_fast_routes ? 2 * channels : channels;
  }

  // A large group gives each peer fewer, so that all peers fit into one round.
  [[nodiscard]] int32_t PeerChannels(int32_t p2p_channels) const {
    if (!layout_.spans()) {
      const int32_t links = TimesItFits(generation_.nvlink_gb_per_s, PairGbPerS());
      return system_.is_pcie() ? 2 : PowerOfTwoFrom(2 * std::max(1, links));
    }
    // A GPU takes as many NICs as its own PCIe link can feed.
    const double nics_to_feed = std::ceil(generation_.pcie_gb_per_s / nic_gb_per_s_);
    const auto own_nics = static_cast<int32_t>(
        std::clamp(std::floor(1.0 * nics_ / layout_.most_in_a_domain), 1.0, nics_to_feed));
    if (release_.minor < 29) {
      const bool is_large = release_.minor >= 20 && layout_.ranks > 2 * p2p_channels;
      return PowerOfTwoFrom(std::max(own_nics, is_large ? 1 : 2));
    }
    constexpr double kChannelGbPerS = 14;
    constexpr int32_t kPeersInABatch = 8;
    const double own_gb_per_s = std::min(own_nics * nic_gb_per_s_, generation_.pcie_gb_per_s);
    int32_t channels = PowerOfTwoFrom(
        std::max(own_nics, static_cast<int32_t>(std::ceil(own_gb_per_s / kChannelGbPerS))));
    const int32_t batches = (layout_.ranks + kPeersInABatch - 1) / kPeersInABatch;
    while (channels > 1 && channels * batches > p2p_channels) channels /= 2;
    return channels;
  }

 private:
  [[nodiscard]] double NvlinkGbPerS() const {
    return generation_.nvlinks * generation_.nvlink_gb_per_s;
  }

  // Between two members in one domain.
  [[nodiscard]] double PairGbPerS() const {
    if (system_.is_pcie()) {
      const double card = std::min(generation_.pcie_gb_per_s, kMostPcieCardGbPerS);
      const bool passes_a_bridge = layout_.most_in_a_domain > system_.node.gpus_per_bridge;
      return passes_a_bridge ? std::min(card, kThroughCpuGbPerS) : card;
    }
    return NvlinkGbPerS() / (system_.node.mesh ? std::max(1, system_.node.gpus - 1) : 1);
  }

  // For all routes together. Across domains each leaves out one link of the ring.
  [[nodiscard]] double RoomGbPerS() const {
    const double members = layout_.most_in_a_domain;
    const double own = PairGbPerS() * (system_.node.mesh ? members - 1 : 1);
    return layout_.spans() ? own * members / (members - 1) : own;
  }

  [[nodiscard]] int32_t RoutesAt(double rate) const {
    int32_t routes = most_channels() / 2;
    if (system_.node.mesh && !layout_.spans()) {
      return std::min(routes, (layout_.most_in_a_domain - 1) * TimesItFits(rate, PairGbPerS()));
    }
    if (layout_.most_in_a_domain > 1) routes = std::min(routes, TimesItFits(rate, RoomGbPerS()));
    if (!layout_.spans()) return routes;
    const double through_nics = nics_ * std::max(1.0, std::floor(nic_gb_per_s_ / rate + 1e-6));
    return static_cast<int32_t>(std::min<double>(routes, through_nics));
  }

  [[nodiscard]] double FastestUpTo(double limit) const {
    if (layout_.most_in_a_domain > 1) limit = std::min(limit, RoomGbPerS());
    const auto found =
        std::ranges::find_if(rates_, [&](double rate) { return rate <= limit + 1e-6; });
    return found == rates_.end() ? rates_.back() : *found;
  }

  // Step by step, until it has doubled or meets the limit.
  [[nodiscard]] double Raised(double from, double limit) const {
    double raised = from;
    for (auto rate = rates_.rbegin(); rate != rates_.rend(); ++rate) {
      if (*rate > raised && raised < 2 * from && *rate <= limit + 1e-6) raised = *rate;
    }
    return raised;
  }

  // A route that is faster than a thread block can copy becomes two.
  [[nodiscard]] NcclGraph Doubled(const NcclGraph& graph) const {
    const double rate = graph.intra_gb_per_s;
    if (rate < 25 || (is_hopper_or_later_ && rate < 50 && graph.routes > 4)) return graph;
    const int32_t routes = std::min(2 * graph.routes, most_channels() / 2);
    const double each = routes > graph.routes ? rate / 2 : rate;
    return {routes, each, each};
  }

  const System& system_;
  GroupLayout layout_;
  NcclRelease release_;
  const Generation& generation_;
  std::span<const double> rates_;
  bool is_hopper_or_later_;
  int32_t joined_nics_;
  int32_t nics_;
  double nic_gb_per_s_;
};

int32_t AtMost(int32_t channels, int32_t limit) {
  return limit > 0 ? std::min(channels, limit) : channels;
}

// The upper limits cut the channels, and the lower ones then repeat those that are left.
void SetChannels(const Search& search, const NcclVariables& variables, NcclCommunicator& made) {
  // RCCL gives a communicator all that it has, and a peer a fixed few.
  const bool is_rccl = made.gpu == GpuGeneration::kCdna;
  const int32_t found = is_rccl ? kMaxNcclChannels : search.Channels(made.ring);
  const int32_t cut = AtMost(AtMost(found, variables.max_nchannels), variables.max_ctas);
  const int32_t min_ctas = AtMost(variables.min_ctas, variables.max_ctas);
  made.channels =
      std::min(search.most_channels(), std::max({cut, variables.min_nchannels, min_ctas}));
  made.p2p_channels = PowerOfTwoFrom(made.channels);
  const int32_t rccl_peer_channels = made.layout.spans() ? 2 : 8;
  made.peer_channels = std::min(
      made.p2p_channels, is_rccl ? rccl_peer_channels : search.PeerChannels(made.p2p_channels));

  const int32_t on_blackwell = made.layout.spans() || made.release.minor < 27 ? 32 : 24;
  made.usual_nvls_channels = made.gpu == GpuGeneration::kBlackwell ? on_blackwell : 16;
  made.nvls_channels = std::max(min_ctas, AtMost(made.usual_nvls_channels, variables.max_ctas));
}

}  // namespace

NcclRelease ReleaseOf(const System& system) {
  return ParseNcclRelease(system.nccl.given_version.value_or(system.nccl.version))
      .value_or(kNewestModelledNccl);
}

NcclRelease ModelledReleaseOf(const System& system) {
  constexpr NcclRelease kFirstForBlackwell{25, 1};
  const bool is_blackwell = system.node.gpu == GpuGeneration::kBlackwell;
  return std::clamp(ReleaseOf(system), is_blackwell ? kFirstForBlackwell : kOldestModelledNccl,
                    kNewestModelledNccl);
}

NcclCommunicator MakeNcclCommunicator(const System& system, const GroupLayout& layout) {
  NcclCommunicator made{.layout = layout,
                        .release = ModelledReleaseOf(system),
                        .gpu = system.node.gpu,
                        .cpu = system.node.cpu,
                        .is_pcie = system.is_pcie(),
                        .allowed = AllowedChoices(system.nccl.variables)};
  if (made.allowed.names_ops() && made.release.minor < 24) {
    throw Error(
        "NCCL {} takes one list in NCCL_ALGO or NCCL_PROTO; lists for single ops came with 2.24",
        Name(made.release));
  }
  const Search search(system, layout, made.release);
  made.ring = search.Rings();
  made.tree = search.Trees(made.ring);
  if (ReleaseOf(system).minor >= 17) made.nvls = search.Nvls();
  SetChannels(search, system.nccl.variables, made);

  // The EFA cards that came with Ampere and before do not keep writes in order, which LL needs.
  made.has_ll = !(layout.spans() && system.network.fabric == Fabric::kEfa &&
                  made.gpu < GpuGeneration::kHopper);
  made.has_ll128 = made.has_ll && made.gpu != GpuGeneration::kCdna &&
                   !(made.is_pcie && layout.most_in_a_domain > 1) &&
                   (!layout.spans() || system.fabric().ll128);
  return made;
}

}  // namespace commreplay
