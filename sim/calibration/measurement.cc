#include "sim/calibration/measurement.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "trace/trace.h"

namespace commreplay {

int32_t CountDomains(const System& system, const Shape& shape) {
  const Topology topology(WithOverrides(system, shape.machine));
  return std::min(shape.ranks, topology.DomainOf((shape.ranks - 1) * shape.stride) + 1);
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
      if (load.kind != kNic && load.kind != kUplink) continue;
      busiest_alone = std::max(busiest_alone, load.weight);
      busiest_together = std::max(busiest_together, weight_of_link[load.link] += load.weight);
    }
  }
  return busiest_together > kRounding * busiest_alone;
}

Predictor::Sweep::Sweep(const System& system, const Shape& shape)
    : machine(WithOverrides(system, shape.machine)) {
  const Topology topology(machine);
  placement = topology.Place(StridedGroup("", 0, shape.stride, shape.ranks).members);
  if (IsExchange(shape.op)) exchange = UnitExchange(topology, shape.op, placement);
  // The cost of a lone operation depends only on its busiest links.
  placement.footprint.loads = std::vector<LinkLoad>();
  exchange.footprint.loads = std::vector<LinkLoad>();
}

Predictor::Predictor(const System& system, std::span<const Measurement> measurements) {
  for (const Measurement& measurement : measurements) {
    const Shape& shape = measurement.shape;
    Sweep& sweep = sweeps_.try_emplace(shape, system, shape).first->second;
    CollectiveCall call{.request = {shape.op, static_cast<double>(measurement.bytes),
                                    measurement.dtype, measurement.reduction},
                        .recorded = measurement.recorded};
    if (system.nccl.chooser == Chooser::kNccl && !IsExchange(shape.op) &&
        call.recorded.algorithm == Algorithm::kUnknown && sweep.placement.other_nics.empty()) {
      call.recorded = sweep.model.NcclChoiceFor(sweep.placement, call.request);
    }
    sweep.points.push_back({measured_us_.size(), call});
    measured_us_.push_back(measurement.time_us);
  }
}

std::vector<Cost> Predictor::Costs(const System& system) {
  std::vector<Cost> costs(measured_us_.size());
  for (auto& [shape, sweep] : sweeps_) {
    sweep.machine = WithOverrides(system, shape.machine);
    for (const auto& [place, call] : sweep.points) {
      costs[place] = IsExchange(shape.op)
                         ? sweep.model.Of(shape.op, sweep.placement, sweep.exchange,
                                          call.request.bytes / SharesOf(shape.op, shape.ranks))
                         : sweep.model.Of(sweep.placement, call);
    }
  }
  return costs;
}

std::vector<double> Predictor::LogErrors(const System& system) {
  const std::vector<Cost> costs = Costs(system);
  std::vector<double> errors(costs.size());
  for (size_t index = 0; index < costs.size(); ++index) {
    errors[index] = std::log(std::max(costs[index].time_us, kLeastTimeUs) / measured_us_[index]);
  }
  return errors;
}

}  // namespace commreplay
