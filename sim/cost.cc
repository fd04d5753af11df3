#include "sim/cost.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "sim/corrections.h"
#include "sim/price/collective.h"
#include "sim/price/exchange.h"
#include "sim/price/transfer.h"
#include "sim/rewiring.h"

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

void SetTime(double time_us, Cost& cost) {
  cost.time_us = time_us;
  for (double& busy_us : cost.busy_us) busy_us = std::min(busy_us, time_us);
}

// `price_on` gives the same choice's cost on a wider network.
Cost Corrected(Cost cost, const System& system, Op op, const GroupLayout& layout, double bytes,
               const auto& price_on) {
  const bool is_other_fabric = system.network.fabric != system.calibrated.network.fabric;
  if (!system.corrections || (layout.spans() && is_other_fabric)) return cost;
  const double factor = CorrectionFactor(
      *system.corrections, RunKindOf(op, layout.ranks, layout.most_in_a_domain, cost.choice),
      layout.ranks, bytes);
  if (factor == 1) return cost;
  // The time that a narrower network adds was never measured, so it stays as it is.
  const std::optional<System> wide = layout.spans() ? Widened(system) : std::nullopt;
  const double measured_part_us =
      wide ? std::min(cost.time_us, price_on(*wide).time_us) : cost.time_us;
  SetTime(std::max({cost.time_us + (factor - 1) * measured_part_us, cost.busy_us[kNic],
                    cost.busy_us[kUplink]}),
          cost);
  return cost;
}

// `cost_on` takes a system and the group's place in it.
Cost OrderedByNics(const System& system, const Placement& group, const auto& cost_on) {
  Cost cost = cost_on(system, group);
  if (group.other_nics.empty()) return cost;
  System other = system;
  Placement there = OutlineOf(group);
  for (const auto [per_node, nics] : group.other_nics) {
    other.network.nics_per_node = per_node;
    there.footprint.busiest[kNic] = 1.0 / nics;
    const double other_us = cost_on(other, there).time_us;
    SetTime(per_node > system.network.nics_per_node ? std::max(cost.time_us, other_us)
                                                    : std::min(cost.time_us, other_us),
            cost);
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
    return CostOn(system, there, group, call);
  });
}

Cost CostModel::CostOn(const System& system, const Placement& group, const Placement& own_group,
                       const CollectiveCall& call) {
  CollectiveRequest request = AsNcclSeesIt(call.request);
  const double own_bytes = request.bytes;
  if (group.members == 1 || own_bytes == 0) return CopyCost(system, own_bytes);
  request.bytes = std::max(own_bytes, call.fusion.bytes);
  const NcclCommunicator& communicator = CommunicatorOf(system, LayoutOf(group));
  const auto price = [&](Choice choice) {
    return PriceCollective(system, group, communicator, request, choice, call.fusion.calls);
  };

  Choice choice = call.recorded;
  if (CanRun(communicator, request, choice)) {
    const bool has_channels = choice.channels > 0 && call.fusion.calls == 1;
    if (!has_channels) choice = WithChannels(communicator, request.bytes, choice);
  } else if (system.nccl.chooser == Chooser::kNccl) {
    choice = ChooseAsNccl(communicator, request, choice.algorithm);
  } else {
    choice = std::ranges::min(CandidatesFor(communicator, request), {},
                              [&](Choice candidate) { return price(candidate).time_us; });
  }
  const auto price_on = [&](const System& wide) {
    const Placement moved = MovedTo(wide, system_, own_group);
    return PriceCollective(wide, moved, CommunicatorOf(wide, LayoutOf(moved)), request, choice,
                           call.fusion.calls);
  };
  Cost cost =
      Corrected(price(choice), system, request.op, communicator.layout, request.bytes, price_on);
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
    const auto price_on = [&](const System& wide) {
      return PriceExchange(wide, CommunicatorOf(wide, LayoutOf(MovedTo(wide, system_, group))),
                           MovedTo(wide, system_, exchange), scale);
    };
    return Corrected(PriceExchange(system_, communicator, exchange, scale), system_, op,
                     communicator.layout, bytes, price_on);
  });
}

Choice CostModel::NcclChoiceFor(const Placement& group, const CollectiveRequest& request) {
  if (group.members == 1) return {};
  return ChooseAsNccl(CommunicatorOf(system_, LayoutOf(group)), AsNcclSeesIt(request));
}

const NcclCommunicator& CostModel::CommunicatorOf(const System& system, const GroupLayout& layout) {
  const std::tuple key(layout, system.network.nics_per_node, system.network.nic_gbps);
  auto found = communicators_.find(key);
  if (found == communicators_.end()) {
    found = communicators_.emplace(key, MakeNcclCommunicator(system, layout)).first;
  }
  return found->second;
}

}  // namespace commreplay
