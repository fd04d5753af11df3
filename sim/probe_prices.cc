#include "sim/probe_prices.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "sim/cost.h"
#include "sim/error_band.h"
#include "sim/topology.h"

namespace commreplay {

ProbePlan PriceProbe(ProbePlan plan, System system) {
  int32_t slots = 1;
  for (const ProbedHost& host : plan.hosts) {
    slots = std::max(slots, static_cast<int32_t>(host.ranks.size()));
  }
  system = WithOverrides(std::move(system), {.gpus_per_node = slots});
  system.node.nodes_per_domain = 1;  // A probe keeps traffic between hosts off NVLink.
  const Topology topology(system);
  CostModel model(system);
  // Which hosts share a leaf is not known, so a round may fill the uplinks or leave them idle.
  const double sharing =
      std::ssize(plan.hosts) > system.network.nodes_per_leaf ? system.network.oversubscription : 1;
  const auto bytes = static_cast<double>(plan.options.bytes);
  for (ProbeTest& test : plan.tests) {
    std::vector<int32_t> ranks;
    for (const ProbeTest::Member& member : test.members) {
      ranks.push_back((member.host == test.members.front().host ? 0 : slots) + member.slot);
    }
    const Placement group = topology.Place(ranks);
    const Op op = OpOf(test.kind);
    const double time_us =
        std::max(kLeastTimeUs, model.Of(group, {.request = {op, bytes}}).time_us);
    test.expected_us = time_us;
    test.most_expected_us = time_us * ErrorBandOf(system, group, op, bytes).high *
                            (test.kind == ProbeTest::kRail ? sharing : 1);
  }
  return plan;
}

}  // namespace commreplay
