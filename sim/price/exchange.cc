#include "sim/price/exchange.h"

#include <algorithm>

#include "sim/price/transfer.h"

namespace commreplay {
namespace {

Cost PriceWith(Choice choice, const System& system, const NcclCommunicator& communicator,
               const Exchange& exchange, double scale) {
  const bool is_ll = choice.protocol == Protocol::kLl;
  const System::FabricTraits& fabric = system.fabric();
  Transfer transfer =
      TransferOf(system, exchange.footprint,
                 {.link_bytes = scale,
                  .network_bytes = scale,
                  .copy_bytes = scale * exchange.own_bytes,
                  .link_share = LinkShare(system, choice.protocol) * system.p2p.link_share,
                  .nic_share = fabric.p2p_share,
                  .link_ramp_us = is_ll ? 0 : system.link.ramp_us,
                  .network_ramp_us = system.network.ramp_us});
  transfer.AtLeast(
      scale * exchange.domain_bytes / (choice.channels * ChannelRate(system, choice.protocol)),
      Limit::kChannels);
  transfer.AtLeast(scale * exchange.rank_bytes /
                       (communicator.p2p_channels * ChannelRate(system, Protocol::kSimple)),
                   Limit::kChannels);

  const double largest_bytes = scale * std::max(exchange.domain_bytes, exchange.network_bytes);
  double latency_us =
      Widening(system, largest_bytes) *
      (system.kernel.launch_us + (is_ll ? system.p2p.ll_start_us : system.p2p.simple_start_us));
  if (exchange.network_peers > 0) {
    latency_us += fabric.hop_us + (exchange.network_peers - 1) * fabric.message_us;
    // A channel has few chunks in flight, so it and the NIC each wait for the other at times.
    const double channels_us =
        scale * exchange.network_bytes /
        (choice.channels * system.p2p.network_channel_gb_per_s * kBytesPerUsAtGbPerS);
    const double nic_us = Ramped(transfer.busy_us[kNic] / fabric.p2p_share, system.network.ramp_us);
    transfer.AtLeast(Overlapped(nic_us, channels_us),
                     nic_us > channels_us ? Limit::kNic : Limit::kChannels);
    // A sender may spread its bytes over its neighbours' PCIe links, but not over their CPU time.
    double fed_bytes = exchange.rank_network_bytes;
    if (fabric.rank_gb_per_s == 0) fed_bytes = std::min(fed_bytes, exchange.gateway_bytes);
    transfer.AtLeast(
        Ramped(FeedUs(system, scale * fed_bytes) / fabric.p2p_share, system.network.ramp_us),
        Limit::kFeed);
  }
  return CostOf(latency_us + transfer.time_us, choice, transfer);
}

}  // namespace

Cost PriceExchange(const System& system, const NcclCommunicator& communicator,
                   const Exchange& exchange, double scale) {
  Choice choice =
      ChooseForSend(communicator, scale * std::max(exchange.domain_bytes, exchange.network_bytes));
  const Cost cost = PriceWith(choice, system, communicator, exchange, scale);
  if (system.nccl.chooser == Chooser::kNccl) return cost;
  choice.protocol = choice.protocol == Protocol::kLl ? Protocol::kSimple : Protocol::kLl;
  return std::ranges::min(cost, PriceWith(choice, system, communicator, exchange, scale), {},
                          &Cost::time_us);
}

}  // namespace commreplay
