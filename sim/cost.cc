#include "sim/cost.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "sim/corrections.h"
#include "sim/price/collective.h"
#include "sim/price/exchange.h"
#include "sim/price/transfer.h"

namespace commreplay {
namespace {

CollectiveRequest AsNcclSeesIt(CollectiveRequest request) {
  if (request.op != Op::kBarrier) return request;
  return {Op::kAllReduce, kBarrierBytes};
}

Cost CopyCost(const System& system, double bytes) {
  const double copy_us = CopyUs(system, bytes);
  return {.time_us = system.kernel.launch_us + copy_us,
          .choice = {Algorithm::kLocal, Protocol::kSimple},
          .limit = copy_us > system.kernel.launch_us ? Limit::kCopy : Limit::kLatency};
}

// `price` gives the same choice's cost on another system.
Cost Corrected(Cost cost, const System& system, Op op, const GroupLayout& layout, double bytes,
               const auto& price) {
  const NetworkWiring& calibrated = system.calibrated.network;
  if (!system.corrections || (layout.spans() && system.network.fabric != calibrated.fabric)) {
    return cost;
  }
  const double factor = CorrectionFactor(
      *system.corrections, RunKindOf(op, layout.ranks, layout.most_in_a_domain, cost.choice),
      layout.ranks, bytes);
  if (factor == 1) return cost;
  // The time that slower NICs add was never measured, so it stays as it is.
  double measured_part_us = cost.time_us;
  if (system.network.nic_gbps < calibrated.nic_gbps) {
    measured_part_us = price(WithOverrides(system, {.nic_gbps = calibrated.nic_gbps})).time_us;
  }
  cost.time_us = std::max(cost.time_us + (factor - 1) * measured_part_us,
                          std::max(cost.busy_us[kNic], cost.busy_us[kUplink]));
  for (double& busy_us : cost.busy_us) busy_us = std::min(busy_us, cost.time_us);
  return cost;
}

// `cost_on` takes a system and the group's place in it.
Cost OrderedByNics(const System& system, const Placement& group, const auto& cost_on) {
  Cost cost = cost_on(system, group);
  if (group.other_nics.empty()) return cost;
  System other = system;
  Placement there{.members = group.members,
                  .domains = group.domains,
                  .most_in_a_domain = group.most_in_a_domain,
                  .footprint = {.busiest = group.footprint.busiest}};
  for (const auto [per_node, nics] : group.other_nics) {
    other.network.nics_per_node = per_node;
    there.footprint.busiest[kNic] = 1.0 / nics;
    const double other_us = cost_on(other, there).time_us;
    cost.time_us = per_node > system.network.nics_per_node ? std::max(cost.time_us, other_us)
                                                           : std::min(cost.time_us, other_us);
  }
  return cost;
}

}  // namespace

std::string_view Name(Limit limit) {
  return std::array{"latency", "local copy",  "channels",    "GPU link",  "PCIe bridge", "NIC",
                    "uplink",  "PCIe or CPU", "shared link", "last node", "as recorded"}
      .at(static_cast<size_t>(limit));
}

GroupLayout LayoutOf(const Placement& group) {
  // The footprint spreads a domain's one byte evenly over its NICs.
  const double nics = group.domains > 1 ? 1 / group.footprint.busiest[kNic] : 0;
  return {group.members, group.domains, group.most_in_a_domain,
          static_cast<int32_t>(std::lround(nics))};
}

Cost CostModel::Of(const Placement& group, const CollectiveCall& call) {
  return OrderedByNics(system_, group, [&](const System& system, const Placement& there) {
    return CostOn(system, there, call);
  });
}

Cost CostModel::CostOn(const System& system, const Placement& group, const CollectiveCall& call) {
  CollectiveRequest request = AsNcclSeesIt(call.request);
  const double own_bytes = request.bytes;
  if (group.members == 1 || own_bytes == 0) return CopyCost(system, own_bytes);
  request.bytes = std::max(own_bytes, call.fusion.bytes);
  const NcclCommunicator& communicator = CommunicatorOf(system, LayoutOf(group));
  const auto price = [&](const System& on, Choice choice) {
    return PriceCollective(on, group, communicator, request, choice, call.fusion.calls);
  };

  Choice choice = call.recorded;
  if (CanRun(communicator, request, choice)) {
    const bool has_channels = choice.channels > 0 && call.fusion.calls == 1;
    if (!has_channels) choice = WithChannels(communicator, request.bytes, choice);
  } else if (system.nccl.chooser == Chooser::kNccl) {
    choice = ChooseAsNccl(communicator, request, choice.algorithm);
  } else {
    choice = std::ranges::min(CandidatesFor(communicator, request), {},
                              [&](Choice candidate) { return price(system, candidate).time_us; });
  }
  Cost cost = Corrected(price(system, choice), system, request.op, communicator.layout,
                        request.bytes, [&](const System& on) { return price(on, choice); });
  for (double& busy_us : cost.busy_us) busy_us *= own_bytes / request.bytes;
  return cost;
}

// Its loads are known only for the system's own NICs, so other counts change only the channels.
Cost CostModel::Of(Op op, const Placement& group, const Exchange& exchange, double scale) {
  if (group.members == 1) return CopyCost(system_, scale * exchange.own_bytes);
  const double bytes =
      scale * std::max(exchange.domain_bytes, exchange.network_bytes) * SharesOf(op, group.members);
  return OrderedByNics(system_, group, [&](const System& system, const Placement& there) {
    const NcclCommunicator& communicator = CommunicatorOf(system, LayoutOf(there));
    const auto price = [&](const System& on) {
      return PriceExchange(on, communicator, exchange, scale);
    };
    return Corrected(price(system_), system_, op, communicator.layout, bytes, price);
  });
}

Choice CostModel::NcclChoiceFor(const Placement& group, const CollectiveRequest& request) {
  if (group.members == 1) return {};
  return ChooseAsNccl(CommunicatorOf(system_, LayoutOf(group)), AsNcclSeesIt(request));
}

const NcclCommunicator& CostModel::CommunicatorOf(const System& system, const GroupLayout& layout) {
  const std::pair key(layout, system.network.nics_per_node);
  auto found = communicators_.find(key);
  if (found == communicators_.end()) {
    found = communicators_.emplace(key, MakeNcclCommunicator(system, layout)).first;
  }
  return found->second;
}

}  // namespace commreplay
