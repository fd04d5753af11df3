#include "sim/pricer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "sim/fusions.h"
#include "sim/job_nccl.h"
#include "sim/messages.h"
#include "sim/places.h"

namespace commreplay {
namespace {

bool StatesAChoice(const Trace& trace) {
  return std::ranges::any_of(trace.programs, [](const Program& program) {
    return std::ranges::any_of(program.calls, [](const Call& call) {
      return call.choice.algorithm != Algorithm::kUnknown;
    });
  });
}

// All members ran alike, but their recordings differ in how much they tell.
Choice RecordedChoiceOf(const Trace& trace, std::span<const CallRef> members) {
  const auto what_is_known = [&](CallRef member) {
    const auto [algorithm, protocol, channels] = CallAt(trace, member).choice;
    return std::tuple(algorithm != Algorithm::kUnknown, protocol != Protocol::kUnknown,
                      channels > 0);
  };
  return CallAt(trace, std::ranges::max(members, {}, what_is_known)).choice;
}

}  // namespace

bool UsesNetwork(const Topology& topology, const Schedule& schedule, const Operation& operation) {
  const auto differ = [&](int32_t a, int32_t b) {
    return topology.DomainOf(a) != topology.DomainOf(b);
  };
  const std::span<const CallRef> members = MembersOf(schedule, operation);
  if (differ(members.front().rank_index, members.back().rank_index)) return true;
  if (IsPointToPoint(CallAt(schedule.trace, members.front()).op)) return false;
  const std::vector<int32_t>& ranks = schedule.trace.groups[operation.group].members;
  if (differ(ranks.front(), ranks.back())) return true;
  const auto [lowest, highest] = std::ranges::minmax(ranks);
  return differ(lowest, highest);
}

Pricer::Pricer(const System& system, const Schedule& schedule, std::span<const LaunchGraph> graphs,
               Prices prices, const PlacedFolding* folding)
    : system_(WithNcclOf(schedule.trace, system)),
      schedule_(schedule),
      topology_(system),
      costs_(system_),
      prices_(prices),
      has_choices_to_keep_(system.nccl.keeps_recorded_choices && StatesAChoice(schedule.trace)),
      groups_(folding != nullptr ? folding->first_groups.size() : schedule.trace.groups.size()),
      last_bands_(groups_.size()),
      pair_across_(
          topology_.Place(std::array{0, system.node.gpus_used * system.node.nodes_per_domain})),
      coalesced_(schedule, graphs, topology_) {
  for (size_t index = 0; folding != nullptr && index < groups_.size(); ++index) {
    groups_[index].placement = folding->first_groups[index].placement;
    groups_[index].even_all_to_all = folding->first_groups[index].even_all_to_all;
  }
  for (const Program& program : schedule.trace.programs) fusions_.push_back(FusionsOf(program));
}

Price Pricer::PriceOf(OperationId id) {
  Price price = ExpectedPriceOf(id);
  price.band = BandOf(schedule_.operations[id]);
  if (prices_ == Prices::kExpected) return price;
  const double factor = prices_ == Prices::kLow ? price.band.low : price.band.high;
  price.cost.time_us *= factor;
  for (double& busy_us : price.cost.busy_us) busy_us *= factor;
  return price;
}

ErrorBand Pricer::BandOf(const Operation& operation) {
  const std::span<const CallRef> members = MembersOf(schedule_, operation);
  const Call& call = CallAt(schedule_.trace, members.front());
  int64_t bytes = Bytes(call).value_or(0);
  if (call.splits || HasRoot(call.op)) {
    for (const CallRef member : members) {
      bytes = std::max(bytes, Bytes(CallAt(schedule_.trace, member)).value_or(0));
    }
  }
  const Placement& group = *groups_[ClassOf(operation)].placement;
  const bool is_send = call.op == Op::kSend;
  int32_t domains = group.domains;
  if (is_send) domains = UsesNetwork(topology_, schedule_, operation) ? 2 : 1;
  KnownBand& known = last_bands_[ClassOf(operation)];
  const std::tuple key(call.op, bytes, domains);
  if (std::exchange(known.op_bytes_and_domains, key) == key) return known.band;

  Placement ends{.members = 2, .domains = domains, .most_in_a_domain = domains == 1 ? 2 : 1};
  if (is_send) {
    const auto [first, last] = std::minmax(members[0].rank_index, members[1].rank_index);
    ends.ranks = {first, last};
  }
  known.band = ErrorBandOf(system_, is_send ? ends : group, call.op, static_cast<double>(bytes));
  return known.band;
}

Price Pricer::ExpectedPriceOf(OperationId id) {
  const Operation& operation = schedule_.operations[id];
  const Call& call = CallAt(schedule_.trace, MembersOf(schedule_, operation).front());
  const std::vector<int32_t>& ranks = schedule_.trace.groups[operation.group].members;
  KnownGroup& group = groups_[ClassOf(operation)];
  if (!group.placement) group.placement = std::make_shared<Placement>(topology_.Place(ranks));
  const Placement& placement = *group.placement;
  const int64_t bytes = Bytes(call).value_or(0);

  // NCCL launches nothing for it, unless it has to scale an average.
  if (placement.members == 1 && call.buffers == Buffers::kInPlace &&
      call.reduction != Reduction::kAverage) {
    return {{kLeastTimeUs, {Algorithm::kLocal, Protocol::kSimple}}, placement.footprint};
  }
  if (!IsExchange(call.op)) {
    const CollectiveCall collective = CollectiveCallOf(operation);
    if (std::exchange(group.last_call, collective) != collective) {
      group.last_cost =
          WithLastNodeNamed(costs_.Of(placement, collective), placement, placement.footprint);
    }
    return {group.last_cost, placement.footprint};
  }
  if (call.op == Op::kAllToAll && !call.splits) {
    if (!group.even_all_to_all) {
      group.even_all_to_all = std::make_shared<Exchange>(topology_.EvenAllToAll(placement));
    }
    const double share_bytes = static_cast<double>(bytes) / placement.members;
    const Cost cost = costs_.Of(call.op, placement, *group.even_all_to_all, share_bytes);
    const Footprint& footprint = group.even_all_to_all->footprint;
    return {WithLastNodeNamed(cost, placement, footprint), footprint};
  }
  exchange_ = MessagesOf(topology_, schedule_, operation, ranks, placement);
  Cost cost = costs_.Of(call.op, CommunicatorFor(call, placement), exchange_, 1);
  if (call.op == Op::kSend &&
      (call.coalesced || CallAt(schedule_.trace, MembersOf(schedule_, operation)[1]).coalesced)) {
    auto whole = cost_of_whole_.extract(id);
    if (!whole && (PriceRing(id, placement) || PriceExchange(id, placement))) {
      whole = cost_of_whole_.extract(id);
    }
    if (whole) {
      whole.mapped().busy_us = cost.busy_us;
      cost = whole.mapped();
    }
  }
  return {cost, exchange_.footprint};
}

CollectiveCall Pricer::CollectiveCallOf(const Operation& operation) const {
  const std::span<const CallRef> members = MembersOf(schedule_, operation);
  const CallRef ref = members.front();
  const Call& call = CallAt(schedule_.trace, ref);
  const std::vector<Fusion>& fusions = fusions_[schedule_.trace.ranks[ref.rank_index].program];
  return {{call.op, static_cast<double>(Bytes(call).value_or(0)), call.dtype, call.reduction},
          has_choices_to_keep_ ? RecordedChoiceOf(schedule_.trace, members) : Choice(),
          fusions.empty() ? Fusion() : fusions[ref.call]};
}

// PyTorch gives a send that is not coalesced a communicator of its two ends.
const Placement& Pricer::CommunicatorFor(const Call& call, const Placement& group) const {
  if (call.op != Op::kSend || call.coalesced) return group;
  return exchange_.network_peers == 0 ? pair_within_ : pair_across_;
}

Cost Pricer::WithLastNodeNamed(Cost cost, const Placement& group,
                               const Footprint& footprint) const {
  const int32_t full = system_.node.gpus_used * system_.node.nodes_per_domain;
  const int32_t last_domain = topology_.DomainOf(group.ranks.back());
  // A partly filled domain is the one in which one more rank would lie.
  const int32_t world_size = schedule_.trace.world_size;
  if (group.domains == 1 || last_domain != topology_.DomainOf(world_size)) return cost;
  const auto held =
      std::ranges::count_if(group.ranks, [&](int32_t rank) { return rank >= last_domain * full; });
  if (held == group.most_in_a_domain) return cost;

  // Past so many GPUs, a domain gains nothing from more NICs.
  const bool lacks_nics =
      cost.limit == Limit::kNic && static_cast<double>(held) < system_.network.gateway_gpus &&
      held * system_.nics_per_gpu() < system_.network.nics_per_node * system_.node.nodes_per_domain;
  const bool lacks_wires = cost.limit == Limit::kGpuLink && system_.node.mesh;
  if ((lacks_nics || lacks_wires) &&
      topology_.HasBusiestLink(last_domain, lacks_nics ? kNic : kGpuLink, footprint)) {
    cost.limit = Limit::kLastNode;
  }
  return cost;
}

// A rank's send and receive are one kernel, so in a loop every hop of a ring takes as long as the
// slowest. Hops differ only in a ring of three or more that leaves its domain.
bool Pricer::PriceRing(OperationId send, const Placement& group) {
  if (group.domains == 1) return false;
  const std::vector<OperationId> ring = coalesced_.TakeRing(send);
  if (ring.size() < 3) return false;
  std::vector<int32_t> ranks;
  ranks.reserve(ring.size());
  for (const OperationId hop : ring) {
    ranks.push_back(MembersOf(schedule_, schedule_.operations[hop]).front().rank_index);
  }
  const Call& call = CallAt(schedule_.trace, MembersOf(schedule_, schedule_.operations[send])[0]);
  const Cost whole = costs_.Of(Op::kSend, group, RingExchange(topology_, group, ranks),
                               static_cast<double>(*call.in_bytes));
  for (const OperationId hop : ring) cost_of_whole_[hop] = whole;
  return true;
}

// A peer's channels and the cost of each remote peer are paid for a launch, not for each send.
bool Pricer::PriceExchange(OperationId send, const Placement& group) {
  const std::vector<OperationId> sends = coalesced_.TakeExchange(send);
  if (sends.empty()) return false;
  const Exchange exchange = coalesced_.ExchangeOf(group, sends);
  const bool has_one_peer =
      exchange.rank_bytes <= std::max(exchange.domain_bytes, exchange.network_bytes);
  const Cost whole = costs_.Of(has_one_peer ? Op::kSend : Op::kAllToAll, group, exchange, 1);
  for (const OperationId id : sends) cost_of_whole_[id] = whole;
  return true;
}

}  // namespace commreplay
