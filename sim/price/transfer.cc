#include "sim/price/transfer.h"

#include <algorithm>

namespace commreplay {
namespace {

constexpr double kLl128Payload = 120.0 / 128;

}  // namespace

double NicRate(const System& system) {
  return system.network.nic_gbps / 8 * system.fabric().nic_share * kBytesPerUsAtGbPerS;
}

double FeedUs(const System& system, double bytes) {
  const auto time_us = [&](double gb_per_s) {
    return gb_per_s > 0 ? bytes / (gb_per_s * kBytesPerUsAtGbPerS) : 0;
  };
  return std::max(time_us(system.network.gpu_gb_per_s), time_us(system.fabric().rank_gb_per_s));
}

double ChannelRate(const System& system, Protocol protocol) {
  if (protocol == Protocol::kLl) return system.kernel.ll_channel_gb_per_s * kBytesPerUsAtGbPerS;
  return system.kernel.channel_gb_per_s * kBytesPerUsAtGbPerS *
         (protocol == Protocol::kLl128 ? kLl128Payload : 1);
}

double LinkShare(const System& system, Protocol protocol) {
  if (protocol == Protocol::kLl) return system.link.ll_share;
  return protocol == Protocol::kLl128 ? system.link.ll128_share : 1;
}

Transfer TransferOf(const System& system, const Footprint& footprint, const Flow& flow) {
  const PerLinkKind& busiest = footprint.busiest;
  Transfer transfer;
  PerLinkKind& busy_us = transfer.busy_us;
  busy_us[kGpuLink] =
      busiest[kGpuLink] * flow.link_bytes / (system.link.gb_per_s * kBytesPerUsAtGbPerS);
  const double copy_us = CopyUs(system, flow.copy_bytes);
  transfer.AtLeast(Ramped((busy_us[kGpuLink] + copy_us) / flow.link_share, flow.link_ramp_us),
                   busy_us[kGpuLink] >= copy_us ? Limit::kGpuLink : Limit::kCopy);
  if (busiest[kBridge] > 0) {
    busy_us[kBridge] =
        busiest[kBridge] * flow.link_bytes / (system.link.bridge_gb_per_s * kBytesPerUsAtGbPerS);
    transfer.AtLeast(Ramped(busy_us[kBridge] / flow.link_share, flow.link_ramp_us), Limit::kBridge);
  }
  if (busiest[kNic] > 0) {
    const double nic_us = flow.network_bytes / NicRate(system);
    for (const LinkKind kind : {kNic, kUplink}) {
      busy_us[kind] = busiest[kind] * nic_us;
      transfer.AtLeast(Ramped(busy_us[kind] / flow.nic_share, flow.network_ramp_us),
                       kind == kNic ? Limit::kNic : Limit::kUplink);
    }
  }
  return transfer;
}

Cost CostOf(double time_us, Choice choice, const Transfer& transfer) {
  return {time_us, choice, 2 * transfer.time_us >= time_us ? transfer.limit : Limit::kLatency,
          transfer.busy_us};
}

}  // namespace commreplay
