#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "sim/version1/system.h"
#include "trace/trace.h"

namespace commreplay {
namespace {

int Depth(int32_t leaves) { return std::bit_width(static_cast<uint32_t>(leaves - 1)); }

double Ramped(double time_us, double ramp_us) { return time_us + std::sqrt(ramp_us * time_us); }

struct Traits {
  double start_us = 0;
  double link_hop_us = 0;
  double network_hop_us = 0;
  double link_share = 1;
  double nic_share = 1;
  double link_ramp_us = 0;
  double network_ramp_us = 0;
  double least_hop_us = 0;
};

// That model took the fastest of all algorithms and protocols.
class Model {
 public:
  Model(const Version1System& system, const Placement& group, Op op, double bytes)
      : system_(system), group_(group), op_(op), bytes_(bytes), local_(group.most_in_a_domain) {}

  [[nodiscard]] double CollectiveUs() const {
    double least_us = RingUs(Protocol::kSimple);
    for (const Protocol protocol : {Protocol::kLl, Protocol::kLl128, Protocol::kSimple}) {
      least_us = std::min(least_us, RingUs(protocol));
      if (op_ == Op::kAllReduce && spans()) least_us = std::min(least_us, TreeUs(protocol));
    }
    if (op_ == Op::kAllReduce && system_.wiring.nvls.available && local_ > 2) {
      least_us = std::min(least_us, NvlsUs());
    }
    const bool has_shares = op_ == Op::kAllGather || op_ == Op::kReduceScatter;
    return has_shares && local_ == 1 ? std::min(least_us, PatUs()) : least_us;
  }

  [[nodiscard]] double ExchangeUs(const Exchange& exchange, Protocol protocol) const {
    const bool is_ll = protocol == Protocol::kLl;
    const double scale = bytes_ / SharesOf(op_, group_.members);
    Traits traits = TraitsOf(protocol, scale * exchange.network_bytes);
    const double peer_rate =
        NicRate() * system_.wiring.nics_per_gpu() * traits.nic_share * Of("p2p.peer_nic_share");
    traits.link_share *= Of("p2p.link_share");
    traits.nic_share *= Of("p2p.nic_share");
    const double transfer_us =
        std::max({LinksUs(exchange.footprint, scale, scale, scale * exchange.own_bytes, traits),
                  ChannelsUs(is_ll, scale * exchange.domain_bytes),
                  scale * exchange.network_bytes / peer_rate});
    double latency_us =
        Of("kernel.launch_us") + Of(is_ll ? "p2p.ll_start_us" : "p2p.simple_start_us");
    if (exchange.network_peers > 0) {
      latency_us += traits.network_hop_us + (exchange.network_peers - 1) * Of("p2p.remote_peer_us");
    }
    return Widening(scale) * latency_us + transfer_us;
  }

 private:
  [[nodiscard]] double Of(const std::string& key) const { return system_.model.at(key); }
  [[nodiscard]] double OfFabric(std::string_view key) const {
    return Of(fmt::format("fabric.{}.{}", Name(system_.wiring.network.fabric), key));
  }
  [[nodiscard]] bool spans() const { return group_.domains > 1; }
  [[nodiscard]] double NicRate() const {
    return system_.wiring.network.nic_gbps / 8 * 1e3 * OfFabric("nic_share");
  }
  [[nodiscard]] double Widening(double bytes) const {
    return 1 + Of("kernel.widening_share") * bytes / (bytes + Of("kernel.widening_bytes"));
  }
  [[nodiscard]] double StartUs(const Traits& traits) const {
    return Widening(bytes_) * (Of("kernel.launch_us") + traits.start_us);
  }
  [[nodiscard]] double TreeNetworkBytes() const { return bytes_ * std::min(group_.domains - 1, 2); }

  [[nodiscard]] Traits TraitsOf(Protocol protocol, double hop_bytes) const {
    const double hop_us = OfFabric("hop_us");
    if (protocol == Protocol::kLl) {
      const double slice_us =
          Of("network.ll_slice_us") * std::min(1.0, hop_bytes / Of("network.ll_slice_bytes"));
      return {0, Of("link.ll_hop_us"), hop_us + slice_us, Of("link.ll_share"),
              Of("network.ll_share")};
    }
    if (protocol == Protocol::kLl128) {
      return {Of("kernel.ll128_start_us"),
              Of("link.ll128_hop_us"),
              hop_us * Of("network.ll128_hop_ratio"),
              Of("link.ll128_share"),
              Of("network.ll128_share"),
              0,
              0,
              Of("network.ll128_step_us")};
    }
    return {Of("kernel.simple_start_us"),
            Of("link.simple_hop_us"),
            hop_us * Of("network.simple_hop_ratio"),
            1,
            1,
            Of("link.ramp_us"),
            Of("network.ramp_us"),
            Of("network.simple_step_us")};
  }

  [[nodiscard]] double LinksUs(const Footprint& footprint, double link_bytes, double network_bytes,
                               double copy_bytes, const Traits& traits) const {
    const PerLinkKind& busiest = footprint.busiest;
    const double link_us = (busiest[kGpuLink] * link_bytes + copy_bytes / Of("kernel.copy_ratio")) /
                           (Of("link.gb_per_s") * 1e3);
    double weight = std::max(busiest[kNic], busiest[kUplink]);
    if (!IsExchange(op_)) {
      weight = std::max(weight, 1 / (Of("network.gateway_gpus") * system_.wiring.nics_per_gpu()));
    }
    return std::max(
        Ramped(link_us / traits.link_share, traits.link_ramp_us),
        Ramped(weight * network_bytes / NicRate() / traits.nic_share, traits.network_ramp_us));
  }

  [[nodiscard]] double ChannelsUs(bool is_ll, double bytes) const {
    const double rate = Of("p2p.channel_gb_per_s") * 1e3;
    if (is_ll) return bytes / (rate * Of("link.ll_share"));
    if (spans()) return bytes / (Of("p2p.spanning_gb_per_s") * 1e3);
    const int32_t channels =
        std::max(1, static_cast<int32_t>(Of("p2p.channels")) >> Depth(group_.members));
    return std::min(bytes / channels, Of("p2p.channel_bytes")) / rate;
  }

  [[nodiscard]] double RingUs(Protocol protocol) const {
    const double members = group_.members;
    Traits traits = TraitsOf(protocol, HasRoot(op_) ? bytes_ : bytes_ / members);
    traits.link_share *= Of("link.ring_share");
    if (local_ > 1) traits.nic_share *= Of("network.ring_share");
    const double hops = (op_ == Op::kAllReduce ? 2 : 1) * (members - 1);
    const double network_hops = spans() ? std::ceil(hops * group_.domains / members) : 0;
    const double least_us = spans() ? traits.least_hop_us : 0;
    const double hops_us =
        Widening(bytes_) * (network_hops * std::max(traits.network_hop_us, least_us) +
                            (hops - network_hops) * std::max(traits.link_hop_us, least_us));
    const double bus_bytes = bytes_ * BusFactor(op_, group_.members);
    const double transfer_us =
        LinksUs(group_.footprint, bus_bytes * (spans() ? 1 - 1 / local_ : 1),
                spans() ? bus_bytes : 0, HasRoot(op_) ? 0 : bytes_ / members, traits);
    if (HasRoot(op_)) return StartUs(traits) + hops_us + transfer_us;
    const double exponent = Of(spans() ? "network.overlap_exponent" : "link.overlap_exponent");
    return StartUs(traits) +
           std::pow(std::pow(hops_us, exponent) + std::pow(transfer_us, exponent), 1 / exponent);
  }

  [[nodiscard]] double TreeUs(Protocol protocol) const {
    Traits traits = TraitsOf(protocol, bytes_);
    traits.link_share *= Of("tree.link_share");
    if (group_.domains > 2) traits.nic_share *= Of("tree.nic_share");
    const double hops_us =
        Widening(bytes_) * 2 *
        ((local_ - 1) * traits.link_hop_us + Depth(group_.domains) * traits.network_hop_us);
    const double transfer_us =
        LinksUs(group_.footprint, 2 * bytes_ * (1 - 1 / local_), TreeNetworkBytes(), 0, traits);
    return StartUs(traits) + hops_us + transfer_us +
           Of("tree.fill_ratio") * std::sqrt(hops_us * transfer_us);
  }

  [[nodiscard]] double NvlsUs() const {
    Traits traits = TraitsOf(Protocol::kSimple, 0);
    traits.start_us = Of("nvls.start_us");
    traits.link_share = Of("nvls.link_share") * (spans() ? Of("nvls.tree_link_share") : 1);
    traits.link_ramp_us = Of("nvls.ramp_us_per_gpu") * local_;
    traits.network_ramp_us += traits.link_ramp_us * Depth(group_.domains);
    return StartUs(traits) + Widening(bytes_) * 2 * Depth(group_.domains) * traits.network_hop_us +
           LinksUs(group_.footprint, bytes_ * (1 + 1 / local_), TreeNetworkBytes(), 0, traits);
  }

  [[nodiscard]] double PatUs() const {
    Traits traits = TraitsOf(Protocol::kSimple, 0);
    traits.nic_share = Of("tree.pat_nic_share");
    const double hops_us = Depth(group_.members) * traits.network_hop_us +
                           (group_.members - 1) * Of("p2p.remote_peer_us");
    const double share_bytes = bytes_ / group_.members;
    return StartUs(traits) + Widening(bytes_) * hops_us +
           LinksUs(group_.footprint, 0, bytes_ - share_bytes, share_bytes, traits);
  }

  const Version1System& system_;
  const Placement& group_;
  Op op_;
  double bytes_;
  double local_;
};

}  // namespace

std::vector<Measurement> Version1Times(const Version1System& system, const Shape& shape,
                                       std::span<const int64_t> sizes_bytes) {
  const Topology topology(system.wiring);
  const Placement group = topology.Place(StridedGroup("", 0, shape.stride, shape.ranks).members);
  const Exchange exchange =
      IsExchange(shape.op) ? UnitExchange(topology, shape.op, group) : Exchange();
  std::vector<Measurement> times;
  for (const int64_t bytes : sizes_bytes) {
    const Model model(system, group, shape.op, static_cast<double>(bytes));
    const double time_us = IsExchange(shape.op)
                               ? std::min(model.ExchangeUs(exchange, Protocol::kLl),
                                          model.ExchangeUs(exchange, Protocol::kSimple))
                               : model.CollectiveUs();
    times.push_back({shape, bytes, std::max(kLeastTimeUs, time_us)});
  }
  return times;
}

}  // namespace commreplay
