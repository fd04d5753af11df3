#include "sim/rewiring.h"

#include <algorithm>

namespace commreplay {
namespace {

Exchange OutlineOf(const Exchange& exchange) {
  return {.own_bytes = exchange.own_bytes,
          .domain_bytes = exchange.domain_bytes,
          .network_bytes = exchange.network_bytes,
          .rank_bytes = exchange.rank_bytes,
          .rank_network_bytes = exchange.rank_network_bytes,
          .gateway_bytes = exchange.gateway_bytes,
          .network_peers = exchange.network_peers,
          .footprint = {.busiest = exchange.footprint.busiest}};
}

// Moves a footprint from `own` to `wide`, where its busiest NIC has that weight.
void Widen(const System& own, const System& wide, double nic_weight, Footprint& footprint) {
  PerLinkKind& busiest = footprint.busiest;
  if (busiest[kNic] == 0) return;
  busiest[kUplink] *=
      nic_weight / busiest[kNic] * wide.network.oversubscription / own.network.oversubscription;
  busiest[kNic] = nic_weight;
}

}  // namespace

Placement OutlineOf(const Placement& group) {
  return {.members = group.members,
          .domains = group.domains,
          .most_in_a_domain = group.most_in_a_domain,
          .footprint = {.busiest = group.footprint.busiest}};
}

std::optional<System> Widened(const System& system) {
  const NetworkWiring& calibrated = system.calibrated.network;
  const NetworkWiring own = NetworkOf(system);
  const NetworkWiring wide{own.fabric, std::max(own.nics_per_node, calibrated.nics_per_node),
                           std::max(own.nic_gbps, calibrated.nic_gbps),
                           std::min(own.oversubscription, calibrated.oversubscription)};
  if (wide == own) return std::nullopt;
  return WithOverrides(system, {.nics_per_node = wide.nics_per_node,
                                .nic_gbps = wide.nic_gbps,
                                .oversubscription = wide.oversubscription});
}

Placement MovedTo(const System& wide, const System& own, const Placement& group) {
  Placement moved = OutlineOf(group);
  const auto other =
      std::ranges::find(group.other_nics, wide.network.nics_per_node, &OtherNics::per_node);
  Widen(own, wide,
        other != group.other_nics.end() ? 1.0 / other->nics : group.footprint.busiest[kNic],
        moved.footprint);
  return moved;
}

// The busiest is one GPU's NICs, or else the pool of a node's.
Exchange MovedTo(const System& wide, const System& own, const Exchange& exchange) {
  const auto pool_of = [](const System& system) {
    return std::min(system.network.nics_per_node, system.node.gpus_used * system.nics_per_gpu());
  };
  Exchange moved = OutlineOf(exchange);
  Widen(own, wide,
        std::max(exchange.gateway_bytes / wide.nics_per_gpu(),
                 exchange.footprint.busiest[kNic] * pool_of(own) / pool_of(wide)),
        moved.footprint);
  return moved;
}

}  // namespace commreplay
