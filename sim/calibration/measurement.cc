#include "sim/calibration/measurement.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "trace/trace.h"

namespace commreplay {

bool LeavesDomain(const System& system, const Shape& shape) {
  const Topology topology(WithOverrides(system, shape.machine));
  return topology.DomainOf((shape.ranks - 1) * shape.stride) != 0;
}

Exchange UnitExchange(const Topology& topology, Op op, const Placement& group) {
  if (op == Op::kAllToAll) return topology.EvenAllToAll(group);
  if (!HasRoot(op)) return RingExchange(topology, group, group.ranks);
  ExchangeBuilder builder(topology, group, group.ranks);
  for (int32_t member = 0; member < group.members; ++member) {
    if (op == Op::kScatter) {
      builder.Add(0, member, 1);
    } else {
      builder.Add(member, 0, 1);
    }
  }
  return std::move(builder).Build();
}

bool GroupsShareALink(const System& system, const Shape& shape, int32_t world_size) {
  constexpr double kRounding = 1.001;
  if (shape.ranks == 1) return false;
  const Topology topology(WithOverrides(system, shape.machine));
  // The weights of NICs and of uplinks are both in units of one NIC's rate.
  std::unordered_map<LinkId, double> weight_of_link;
  double busiest_alone = 0;
  double busiest_together = 0;
  const int32_t span = (shape.ranks - 1) * shape.stride;
  for (int32_t first = 0; first + span < world_size; ++first) {
    if (first / shape.stride % shape.ranks != 0) continue;
    const Placement group =
        topology.Place(StridedGroup("", first, shape.stride, shape.ranks).members);
    const Footprint footprint =
        IsExchange(shape.op) ? UnitExchange(topology, shape.op, group).footprint : group.footprint;
    for (const LinkLoad& load : footprint.loads) {
      if (load.kind == kGpuLink) continue;
      busiest_alone = std::max(busiest_alone, load.weight);
      busiest_together = std::max(busiest_together, weight_of_link[load.link] += load.weight);
    }
  }
  return busiest_together > kRounding * busiest_alone;
}

Predictor::Sweep Predictor::SweepOf(const System& system, const Shape& shape) {
  const Topology topology(WithOverrides(system, shape.machine));
  const std::vector<int32_t> ranks = StridedGroup("", 0, shape.stride, shape.ranks).members;
  Sweep sweep{shape, topology.Place(ranks)};
  if (IsExchange(shape.op)) sweep.exchange = UnitExchange(topology, shape.op, sweep.placement);
  // The cost of a lone operation depends only on its busiest links.
  sweep.placement.footprint.loads = std::vector<LinkLoad>();
  sweep.exchange.footprint.loads = std::vector<LinkLoad>();
  return sweep;
}

Predictor::Predictor(const System& system, std::span<const Measurement> measurements)
    : count_(measurements.size()) {
  std::map<Shape, size_t> sweep_of_shape;
  for (size_t index = 0; index < measurements.size(); ++index) {
    const Measurement& measurement = measurements[index];
    const auto [entry, is_new] = sweep_of_shape.try_emplace(measurement.shape, sweeps_.size());
    if (is_new) sweeps_.push_back(SweepOf(system, measurement.shape));
    sweeps_[entry->second].sizes.emplace_back(index, measurement.bytes);
  }
}

std::vector<Cost> Predictor::Costs(const System& system) const {
  std::vector<Cost> costs(count_);
  for (const auto& [shape, placement, exchange, sizes] : sweeps_) {
    const System machine = WithOverrides(system, shape.machine);
    const int32_t shares = shape.op == Op::kAllToAll || HasRoot(shape.op) ? shape.ranks : 1;
    for (const auto& [index, bytes] : sizes) {
      costs[index] = IsExchange(shape.op)
                         ? ExchangeCost(machine, placement, exchange, bytes / shares)
                         : CollectiveCost(machine, placement, shape.op, bytes);
    }
  }
  return costs;
}

}  // namespace commreplay
