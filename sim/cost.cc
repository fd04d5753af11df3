#include "sim/cost.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace commreplay {
namespace {

constexpr double kBytesPerUsAtGbPerS = 1e3;

double LinkBytesPerUs(const System& system) { return system.link.gb_per_s * kBytesPerUsAtGbPerS; }

double NicBytesPerUs(const System& system) {
  return system.network.nic_gbps / 8 * kBytesPerUsAtGbPerS * system.fabric().nic_share;
}

double CopyUs(const System& system, double bytes) {
  return bytes / (system.kernel.copy_ratio * LinkBytesPerUs(system));
}

// The factor on all latencies: a larger message starts more threads and channels.
double LatencyFactor(const System& system, double bytes) {
  return 1 + system.kernel.widening_share * bytes / (bytes + system.kernel.widening_bytes);
}

// The levels of a binary tree over so many leaves.
int Depth(int32_t leaves) { return std::bit_width(static_cast<uint32_t>(leaves - 1)); }

struct ProtocolTraits {
  double start_us = 0;
  double link_hop_us = 0;
  double network_hop_us = 0;
  double link_share = 1;
  double nic_share = 1;
  double link_ramp_us = 0;
  double network_ramp_us = 0;
  double least_hop_us = 0;  // Of a ring that leaves its domain.
};

// For messages of `hop_bytes` between two neighbours.
ProtocolTraits TraitsOf(const System& system, Protocol protocol, double hop_bytes = 0) {
  const System::Link& link = system.link;
  const System::Network& network = system.network;
  const double hop_us = system.fabric().hop_us;
  if (protocol == Protocol::kLl) {
    // A NIC sends a slice only after the host has seen the flags on all of its lines.
    const double slice_us = network.ll_slice_us * std::min(1.0, hop_bytes / network.ll_slice_bytes);
    return {.link_hop_us = link.ll_hop_us,
            .network_hop_us = hop_us + slice_us,
            .link_share = link.ll_share,
            .nic_share = network.ll_share};
  }
  if (protocol == Protocol::kLl128) {
    return {.start_us = system.kernel.ll128_start_us,
            .link_hop_us = link.ll128_hop_us,
            .network_hop_us = hop_us * network.ll128_hop_ratio,
            .link_share = link.ll128_share,
            .nic_share = network.ll128_share,
            .least_hop_us = network.ll128_least_hop_us};
  }
  return {.start_us = system.kernel.simple_start_us,
          .link_hop_us = link.simple_hop_us,
          .network_hop_us = hop_us * network.simple_hop_ratio,
          .link_ramp_us = link.ramp_us,
          .network_ramp_us = network.ramp_us,
          .least_hop_us = network.simple_least_hop_us};
}

// The bytes that an algorithm moves, in the units of its footprint.
struct Volume {
  double link_bytes = 0;
  double network_bytes = 0;
  double copy_bytes = 0;
};

// The time to move them: the slowest of the stages that work side by side.
struct Transfer {
  double time_us = 0;
  Limit limit = Limit::kLatency;
  PerLinkKind busy_us{};

  void AtLeast(double stage_us, Limit stage) {
    if (stage_us <= time_us) return;
    time_us = stage_us;
    limit = stage;
  }
};

// Bandwidth nears its peak slowly, because the library's chunks grow with the message.
double Ramped(double time_us, double ramp_us) { return time_us + std::sqrt(ramp_us * time_us); }

Transfer TransferOf(const System& system, const Footprint& footprint, const Volume& volume,
                    const ProtocolTraits& traits) {
  const double network_us = volume.network_bytes / NicBytesPerUs(system);
  Transfer transfer{
      .busy_us = {footprint.busiest[kGpuLink] * volume.link_bytes / LinkBytesPerUs(system),
                  footprint.busiest[kNic] * network_us, footprint.busiest[kUplink] * network_us}};
  const double link_us = transfer.busy_us[kGpuLink] / traits.link_share;
  const double copy_us = CopyUs(system, volume.copy_bytes) / traits.link_share;
  transfer.AtLeast(Ramped(link_us + copy_us, traits.link_ramp_us),
                   link_us >= copy_us ? Limit::kGpuLink : Limit::kCopy);
  transfer.AtLeast(Ramped(transfer.busy_us[kNic] / traits.nic_share, traits.network_ramp_us),
                   Limit::kNic);
  transfer.AtLeast(Ramped(transfer.busy_us[kUplink] / traits.nic_share, traits.network_ramp_us),
                   Limit::kUplink);
  return transfer;
}

// Keeps the fastest of the ways offered to it.
class Fastest {
 public:
  void Offer(Algorithm algorithm, Protocol protocol, const Transfer& transfer, double time_us) {
    if (time_us >= best_.time_us) return;
    const Limit limit = transfer.time_us * 2 >= time_us ? transfer.limit : Limit::kLatency;
    best_ = {time_us, algorithm, protocol, limit, transfer.busy_us};
  }
  [[nodiscard]] const Cost& cost() const { return best_; }

 private:
  Cost best_{.time_us = std::numeric_limits<double>::infinity()};
};

// The ways to run one collective among two members or more.
class Collective {
 public:
  Collective(const System& system, const Placement& group, Op op, double bytes)
      : system_(system),
        group_(group),
        op_(op),
        bytes_(bytes),
        latency_factor_(LatencyFactor(system, bytes)),
        spans_(group.domains > 1),
        local_(group.most_in_a_domain) {}

  Cost Cheapest() && {
    for (const Protocol protocol : {Protocol::kLl, Protocol::kLl128, Protocol::kSimple}) {
      OfferRing(protocol);
      if (op_ == Op::kAllReduce && spans_) OfferTree(protocol);
    }
    if (op_ == Op::kAllReduce && system_.nvls.available && local_ > 2) OfferNvls();
    if ((op_ == Op::kAllGather || op_ == Op::kReduceScatter) && local_ == 1) OfferPat();
    return fastest_.cost();
  }

 private:
  [[nodiscard]] Transfer Move(const Volume& volume, const ProtocolTraits& traits) const {
    Transfer transfer = TransferOf(system_, group_.footprint, volume, traits);
    const double gateway_nics = system_.network.gateway_gpus * system_.nics_per_gpu();
    const double gateway_us = volume.network_bytes / (gateway_nics * NicBytesPerUs(system_));
    transfer.AtLeast(Ramped(gateway_us / traits.nic_share, traits.network_ramp_us), Limit::kNic);
    return transfer;
  }

  [[nodiscard]] double StartUs(const ProtocolTraits& traits) const {
    return latency_factor_ * (system_.kernel.launch_us + traits.start_us);
  }

  // Data enters a pipeline at one end, so the far end idles while it fills.
  [[nodiscard]] double PipelineUs(double hops_us, const Transfer& transfer) const {
    return hops_us + transfer.time_us +
           system_.tree.fill_ratio * std::sqrt(hops_us * transfer.time_us);
  }

  // A domain of a tree over two sends the buffer once; in a larger one, up and down.
  [[nodiscard]] double TreeNetworkBytes() const { return bytes_ * std::min(group_.domains - 1, 2); }

  void OfferRing(Protocol protocol) {
    ProtocolTraits traits =
        TraitsOf(system_, protocol, HasRoot(op_) ? bytes_ : bytes_ / group_.members);
    traits.link_share *= system_.link.ring_share;
    if (local_ > 1) traits.nic_share *= system_.network.ring_share;
    const double members = group_.members;
    const double hops = (op_ == Op::kAllReduce ? 2 : 1) * (members - 1);
    const double network_hops = spans_ ? std::ceil(hops * group_.domains / members) : 0;
    // Only a few hops' data fit in the buffers before a network hop, so it holds the others back
    // too.
    const double least_hop_us = spans_ ? traits.least_hop_us : 0;
    const double hops_us =
        latency_factor_ * (network_hops * std::max(traits.network_hop_us, least_hop_us) +
                           (hops - network_hops) * std::max(traits.link_hop_us, least_hop_us));

    const double wire_bytes = bytes_ * BusFactor(op_, group_.members);
    // The rings leave a domain through different GPUs, which relieves the link of each.
    const Transfer transfer = Move({.link_bytes = wire_bytes * (spans_ ? 1 - 1 / local_ : 1),
                                    .network_bytes = spans_ ? wire_bytes : 0,
                                    .copy_bytes = HasRoot(op_) ? 0 : bytes_ / members},
                                   traits);
    // All members of a ring send from the start, so hops and transfer partly hide each other.
    const double exponent =
        spans_ ? system_.network.overlap_exponent : system_.link.overlap_exponent;
    const double overlapped_us =
        std::pow(std::pow(hops_us, exponent) + std::pow(transfer.time_us, exponent), 1 / exponent);
    fastest_.Offer(Algorithm::kRing, protocol, transfer,
                   StartUs(traits) + (HasRoot(op_) ? hops_us + transfer.time_us : overlapped_us));
  }

  // A chain within each domain under a double binary tree of domains, up and down again.
  void OfferTree(Protocol protocol) {
    ProtocolTraits traits = TraitsOf(system_, protocol, bytes_);
    traits.link_share *= system_.tree.link_share;
    if (group_.domains > 2) traits.nic_share *= system_.tree.nic_share;
    const double hops_us =
        latency_factor_ * 2 *
        ((local_ - 1) * traits.link_hop_us + Depth(group_.domains) * traits.network_hop_us);
    const Transfer transfer = Move({2 * bytes_ * (1 - 1 / local_), TreeNetworkBytes()}, traits);
    fastest_.Offer(Algorithm::kTree, protocol, transfer,
                   StartUs(traits) + PipelineUs(hops_us, transfer));
  }

  // Each member sends its buffer to the switch, and then its reduced share once more.
  void OfferNvls() {
    ProtocolTraits traits = TraitsOf(system_, Protocol::kSimple);
    traits.start_us = system_.nvls.start_us;
    traits.link_share = system_.nvls.link_share * (spans_ ? system_.nvls.tree_link_share : 1);
    traits.link_ramp_us = system_.nvls.ramp_us_per_gpu * local_;
    traits.network_ramp_us += traits.link_ramp_us * Depth(group_.domains);
    const double hops_us = latency_factor_ * 2 * Depth(group_.domains) * traits.network_hop_us;
    const Transfer transfer = Move({bytes_ * (1 + 1 / local_), TreeNetworkBytes()}, traits);
    fastest_.Offer(spans_ ? Algorithm::kNvlsTree : Algorithm::kNvls, Protocol::kSimple, transfer,
                   StartUs(traits) + hops_us + transfer.time_us);
  }

  // A ring's bytes in a logarithmic number of rounds, though each peer's share is still posted.
  void OfferPat() {
    ProtocolTraits traits = TraitsOf(system_, Protocol::kSimple);
    traits.nic_share = system_.tree.pat_nic_share;
    const double hops_us = latency_factor_ * (Depth(group_.members) * traits.network_hop_us +
                                              (group_.members - 1) * system_.p2p.remote_peer_us);
    const Transfer transfer = Move({.network_bytes = bytes_ * BusFactor(op_, group_.members),
                                    .copy_bytes = bytes_ / group_.members},
                                   traits);
    fastest_.Offer(Algorithm::kPat, Protocol::kSimple, transfer,
                   StartUs(traits) + hops_us + transfer.time_us);
  }

  const System& system_;
  const Placement& group_;
  Op op_;
  double bytes_;
  double latency_factor_;
  bool spans_;    // Whether the group has members in several domains.
  double local_;  // The most members in one.
  Fastest fastest_;
};

// The time that one peer's few channels need for a message within a domain.
double ChannelsUs(const System& system, const Placement& group, Protocol protocol, double bytes) {
  const System::PointToPoint& p2p = system.p2p;
  const double channel_bytes_per_us = p2p.channel_gb_per_s * kBytesPerUsAtGbPerS;
  if (protocol == Protocol::kLl) return bytes / (channel_bytes_per_us * system.link.ll_share);
  if (group.domains > 1) return bytes / (p2p.spanning_gb_per_s * kBytesPerUsAtGbPerS);
  const int32_t channels = std::max(1, p2p.channels >> Depth(group.members));
  return std::min(bytes / channels, p2p.channel_bytes) / channel_bytes_per_us;
}

}  // namespace

std::string_view Name(Limit limit) {
  return std::array{"latency", "local copy",  "channels",  "GPU link",   "NIC",
                    "uplink",  "shared link", "last node", "as recorded"}
      .at(static_cast<size_t>(limit));
}

Cost CollectiveCost(const System& system, const Placement& group, Op op, double bytes) {
  if (group.members > 1 && op == Op::kBarrier) {
    return Collective(system, group, Op::kAllReduce, kBarrierBytes).Cheapest();
  }
  if (group.members > 1 && bytes > 0) return Collective(system, group, op, bytes).Cheapest();
  const double copy_us = CopyUs(system, bytes);
  return {.time_us = system.kernel.launch_us + copy_us,
          .limit = copy_us > system.kernel.launch_us ? Limit::kCopy : Limit::kLatency};
}

Cost ExchangeCost(const System& system, const Placement& group, const Exchange& exchange,
                  double scale) {
  const System::PointToPoint& p2p = system.p2p;
  const double latency_factor =
      LatencyFactor(system, scale * std::max(exchange.domain_bytes, exchange.network_bytes));
  Fastest fastest;
  for (const Protocol protocol : {Protocol::kLl, Protocol::kSimple}) {
    ProtocolTraits traits = TraitsOf(system, protocol, scale * exchange.network_bytes);
    const double peer_bytes_per_us =
        NicBytesPerUs(system) * system.nics_per_gpu() * traits.nic_share * p2p.peer_nic_share;
    traits.link_share *= p2p.link_share;
    traits.nic_share *= p2p.nic_share;
    Transfer transfer =
        TransferOf(system, exchange.footprint, {scale, scale, scale * exchange.own_bytes}, traits);
    transfer.AtLeast(ChannelsUs(system, group, protocol, scale * exchange.domain_bytes),
                     Limit::kChannels);
    transfer.AtLeast(scale * exchange.network_bytes / peer_bytes_per_us, Limit::kChannels);

    double latency_us = system.kernel.launch_us +
                        (protocol == Protocol::kLl ? p2p.ll_start_us : p2p.simple_start_us);
    if (exchange.network_peers > 0) {
      latency_us += traits.network_hop_us + (exchange.network_peers - 1) * p2p.remote_peer_us;
    }
    fastest.Offer(Algorithm::kDirect, protocol, transfer,
                  latency_factor * latency_us + transfer.time_us);
  }
  return fastest.cost();
}

}  // namespace commreplay
