#include "sim/price/collective.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sim/price/transfer.h"

namespace commreplay {
namespace {

// The levels of a binary tree over so many leaves.
int Depth(int32_t leaves) { return std::bit_width(static_cast<uint32_t>(leaves - 1)); }

// An algorithm's time: its start, and then hops and a transfer, which may hide each other.
struct Parts {
  double start_us = 0;
  double hops_us = 0;
  Transfer transfer;
  bool hops_overlap = false;
};

class Collective {
 public:
  Collective(const System& system, const Placement& group, const NcclCommunicator& communicator,
             const CollectiveRequest& request, Choice choice)
      : system_(system),
        group_(group),
        communicator_(communicator),
        op_(request.op),
        bytes_(request.bytes),
        protocol_(choice.protocol),
        channels_(choice.channels),
        is_simple_(protocol_ == Protocol::kSimple),
        spans_(group.domains > 1),
        local_(group.most_in_a_domain),
        depth_(Depth(group.domains)),
        widening_(Widening(system, bytes_)) {}

  // All members send from the start, unless there is a root.
  [[nodiscard]] Parts Ring() const {
    const double members = group_.members;
    const double hops = (op_ == Op::kAllReduce ? 2 : 1) * (members - 1);
    const double hop_bytes = HasRoot(op_) ? bytes_ : bytes_ / members;
    const double network_hops = spans_ ? std::ceil(hops * group_.domains / members) : 0;
    double hops_us = network_hops * NetworkHopUs(hop_bytes) + (hops - network_hops) * LinkHopUs();
    if (spans_ && !HasRoot(op_)) {
      // Once the buffers before the network are full, every hop waits for a round on it.
      const double buffered_hops = is_simple_ ? 2 : 8;
      hops_us +=
          std::max(0.0, hops - buffered_hops) * std::max(0.0, RoundUs(hop_bytes) - hops_us / hops);
    }
    const double bus_bytes = bytes_ * BusFactor(op_, group_.members);
    Flow flow = FlowOfProtocol();
    // The rings leave a domain through different GPUs, which relieves the link of each.
    flow.link_bytes = bus_bytes * (spans_ ? 1 - 1 / local_ : 1);
    flow.network_bytes = bus_bytes;
    flow.copy_bytes = HasRoot(op_) ? 0 : hop_bytes;
    return {StartUs(), hops_us, Move(flow, bus_bytes), /*hops_overlap=*/!HasRoot(op_)};
  }

  // A chain within each domain under a double binary tree of domains, up and down again. The first
  // chunk is stored and sent on at every hop, and the rest follow it.
  [[nodiscard]] Parts Tree() const {
    Flow flow = FlowOfProtocol();
    flow.link_bytes = 2 * bytes_ * (1 - 1 / local_);
    flow.network_bytes = TreeNetworkBytes();
    flow.link_share *= system_.tree.link_share;
    if (group_.domains > 2) flow.nic_share *= system_.tree.nic_share;
    if (protocol_ == Protocol::kLl128) flow.nic_share *= system_.tree.ll128_share;
    Transfer transfer = Move(flow, bytes_ * (group_.domains == 2 ? 1 : 2));

    const double chunk_bytes = TreeChunkBytes();
    double link_hop_us = LinkHopUs();
    if (is_simple_) {
      link_hop_us += system_.tree.chunk_share * chunk_bytes / ChannelRate(system_, protocol_);
    }
    double hops_us = 2 * (local_ - 1) * link_hop_us;
    if (spans_) {
      const double nics = std::min<double>(communicator_.layout.nics, MostNics());
      const double held_bytes = system_.tree.nic_chunk_share * chunk_bytes * channels_;
      const double chunk_us = std::max(
          held_bytes / (nics * NicRate(system_) * FlowOfProtocol().nic_share), FeedsUs(held_bytes));
      // Every level but the root's has two children to send to.
      const double children = 2 - 1 / depth_;
      hops_us += 2 * depth_ * (NetworkHopUs(bytes_, children) + children * chunk_us);
      hops_us -= std::min(hops_us, transfer.time_us * chunk_bytes * channels_ / bytes_);
    }
    return {StartUs(), hops_us, transfer};
  }

  // Each member sends its buffer to the switch, and then its reduced share once more.
  [[nodiscard]] Parts Nvls() const {
    const System::Nvls& nvls = system_.nvls;
    Flow flow = FlowOfProtocol();
    flow.link_bytes = bytes_ * (op_ == Op::kAllReduce ? 1 + 1 / local_ : 1);
    flow.network_bytes = TreeNetworkBytes();
    flow.link_share = nvls.link_share * (spans_ ? nvls.tree_link_share : 1) *
                      std::min(1.0, channels_ / communicator_.usual_nvls_channels);
    flow.link_ramp_us = nvls.ramp_us_per_gpu * local_;
    flow.network_ramp_us += flow.link_ramp_us * depth_;
    // Under a tree, the members meet before it and again after.
    const double meetings = spans_ ? 2 : 1;
    return {widening_ * (system_.kernel.launch_us + nvls.start_us +
                         meetings * nvls.start_us_per_gpu * local_),
            2 * depth_ * NetworkHopUs(bytes_), Move(flow, /*channel_bytes=*/0)};
  }

  // A ring's bytes in a logarithmic number of rounds, though each peer's share is still posted.
  [[nodiscard]] Parts Pat() const {
    constexpr double kNicShare = 0.75;  // NCCL's own figure; we have no measurement.
    Flow flow = FlowOfProtocol();
    flow.network_bytes = bytes_ * BusFactor(op_, group_.members);
    flow.copy_bytes = bytes_ / group_.members;
    flow.nic_share = kNicShare;
    return {StartUs(),
            depth_ * NetworkHopUs(bytes_) + (group_.members - 1) * system_.fabric().message_us,
            Move(flow, flow.network_bytes)};
  }

 private:
  [[nodiscard]] double StartUs() const {
    const System::Kernel& kernel = system_.kernel;
    const double setup_us = is_simple_ ? kernel.simple_start_us : kernel.ll128_start_us;
    return widening_ * (kernel.launch_us + (protocol_ == Protocol::kLl ? 0 : setup_us));
  }

  [[nodiscard]] double LinkHopUs() const {
    const System::Link& link = system_.link;
    if (protocol_ == Protocol::kLl) return widening_ * link.ll_hop_us;
    return widening_ * (is_simple_ ? link.simple_hop_us : link.ll128_hop_us);
  }

  // With LL and LL128, a NIC sends a slice only after the flags on all of its lines have been seen.
  // With LL that is the CPU's work, for one peer after the other.
  [[nodiscard]] double NetworkHopUs(double hop_bytes, double peers = 1) const {
    constexpr double kSliceBytes = 16 << 10;
    const System::Network& network = system_.network;
    const double hop_us = system_.fabric().hop_us;
    if (is_simple_) return hop_us + network.simple_hop_us;
    if (protocol_ == Protocol::kLl128) return hop_us + network.slice_us;
    return hop_us + peers * network.slice_us * std::min(1.0, hop_bytes / kSliceBytes);
  }

  // The least time between two of a ring's messages on one network link.
  [[nodiscard]] double RoundUs(double hop_bytes) const {
    // Fabrics send a small message at once, and a larger one only when its receiver is ready.
    constexpr double kEagerBytes = 8 << 10;
    // A link that falls behind holds up the ring, which then goes one message at a time. With this
    // many domains that is so half of the time.
    constexpr double kSettlingDomains = 32;
    const System::FabricTraits& fabric = system_.fabric();
    const double handshake_us =
        fabric.round_us * std::min(1.0, hop_bytes / channels_ / kEagerBytes);
    const double held_share = (group_.domains - 1) / (group_.domains + kSettlingDomains);
    return std::max(handshake_us + (is_simple_ ? system_.network.simple_round_us : 0),
                    fabric.message_us * held_share);
  }

  // A domain of a tree over two sends the buffer once; in a larger one, up and down.
  [[nodiscard]] double TreeNetworkBytes() const { return bytes_ * std::min(group_.domains - 1, 2); }

  // NCCL's: a slot of the protocol's buffer, or with LL128 less where that keeps the tree full.
  [[nodiscard]] double TreeChunkBytes() const {
    constexpr double kLlBytes = 32 << 10;
    constexpr double kLl128Bytes = 576'000;
    constexpr double kSimpleBytes = 512 << 10;
    const double channel_bytes = bytes_ / channels_;
    if (protocol_ != Protocol::kLl128)
      return std::min(channel_bytes, is_simple_ ? kSimpleBytes : kLlBytes);
    const double chunks = 32 * (1 + depth_ + 0.1 * local_) / local_;
    return std::min(channel_bytes, std::clamp(channel_bytes / chunks, kLlBytes, kLl128Bytes));
  }

  // A channel drives the NICs of one GPU.
  [[nodiscard]] double MostNics() const { return channels_ * system_.nics_per_gpu(); }

  // For the bytes that leave a domain, which its members share. LL's flags double them.
  [[nodiscard]] double FeedsUs(double bytes) const {
    return FeedUs(system_, (protocol_ == Protocol::kLl ? 2 : 1) * bytes / local_);
  }

  [[nodiscard]] Flow FlowOfProtocol() const {
    Flow flow{.link_share = LinkShare(system_, protocol_)};
    if (is_simple_) {
      flow.link_ramp_us = system_.link.ramp_us;
      flow.network_ramp_us = system_.network.ramp_us;
    } else if (spans_) {
      // Half of what LL sends is flags.
      const double ll_share = system_.network.ll_gb_per_s * kBytesPerUsAtGbPerS / NicRate(system_);
      flow.nic_share =
          protocol_ == Protocol::kLl ? std::min(0.5, ll_share) : system_.network.ll128_share;
    }
    return flow;
  }

  // `channel_bytes` pass through a member's thread blocks.
  [[nodiscard]] Transfer Move(const Flow& flow, double channel_bytes) const {
    Transfer transfer = TransferOf(system_, group_.footprint, flow);
    transfer.AtLeast(channel_bytes / (channels_ * ChannelRate(system_, protocol_)),
                     Limit::kChannels);
    if (!spans_) return transfer;
    const double nics = std::min(MostNics(), system_.network.gateway_gpus * system_.nics_per_gpu());
    transfer.AtLeast(Ramped(flow.network_bytes / (nics * NicRate(system_) * flow.nic_share),
                            flow.network_ramp_us),
                     Limit::kNic);
    const double algorithm_share = flow.nic_share / FlowOfProtocol().nic_share;
    transfer.AtLeast(Ramped(FeedsUs(flow.network_bytes) / algorithm_share, flow.network_ramp_us),
                     Limit::kFeed);
    return transfer;
  }

  const System& system_;
  const Placement& group_;
  const NcclCommunicator& communicator_;
  Op op_;
  double bytes_;
  Protocol protocol_;
  double channels_;
  bool is_simple_;
  bool spans_;    // Whether the group has members in several domains.
  double local_;  // The most members in one.
  double depth_;  // Of a tree of those domains.
  double widening_;
};

Parts PartsOf(const Collective& collective, Algorithm algorithm) {
  if (algorithm == Algorithm::kRing) return collective.Ring();
  if (algorithm == Algorithm::kTree) return collective.Tree();
  return algorithm == Algorithm::kPat ? collective.Pat() : collective.Nvls();
}

}  // namespace

Cost PriceCollective(const System& system, const Placement& group,
                     const NcclCommunicator& communicator, const CollectiveRequest& request,
                     Choice choice, int32_t calls) {
  // Fused calls spread over the channels, and those on one channel run in turn.
  const int32_t channels =
      std::max<int32_t>(choice.channels, std::min(calls, communicator.channels));
  const double turns = std::ceil(static_cast<double>(calls) / channels);
  choice.channels = static_cast<uint8_t>(channels);
  const auto [start_us, hops_us, transfer, hops_overlap] =
      PartsOf(Collective(system, group, communicator, request, choice), choice.algorithm);
  const double rest_us = hops_overlap ? Overlapped(turns * hops_us, transfer.time_us)
                                      : turns * hops_us + transfer.time_us;
  return CostOf(start_us + rest_us, choice, transfer);
}

}  // namespace commreplay
