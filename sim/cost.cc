#include "sim/cost.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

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

Cost CostModel::Of(const Placement& group, CollectiveCall call) {
  CollectiveRequest request = AsNcclSeesIt(call.request);
  const double own_bytes = request.bytes;
  if (group.members == 1 || own_bytes == 0) return CopyCost(system_, own_bytes);
  request.bytes = std::max(own_bytes, call.fusion.bytes);
  const NcclCommunicator& communicator = CommunicatorOf(LayoutOf(group));
  const auto price = [&](Choice choice) {
    Cost cost = PriceCollective(system_, group, communicator, request, choice, call.fusion.calls);
    for (double& busy_us : cost.busy_us) busy_us *= own_bytes / request.bytes;
    return cost;
  };

  if (CanRun(communicator, request, call.recorded)) {
    const bool has_channels = call.recorded.channels > 0 && call.fusion.calls == 1;
    return price(has_channels ? call.recorded
                              : WithChannels(communicator, request.bytes, call.recorded));
  }
  if (system_.nccl.chooser == Chooser::kNccl) {
    return price(ChooseAsNccl(communicator, request, call.recorded.algorithm));
  }
  const std::vector<Choice> candidates = CandidatesFor(communicator, request);
  Cost fastest = price(candidates.front());
  for (size_t index = 1; index < candidates.size(); ++index) {
    fastest = std::ranges::min(fastest, price(candidates[index]), {}, &Cost::time_us);
  }
  return fastest;
}

Cost CostModel::Of(const GroupLayout& layout, const Exchange& exchange, double scale) {
  if (layout.ranks == 1) return CopyCost(system_, scale * exchange.own_bytes);
  const NcclCommunicator& communicator = CommunicatorOf(layout);
  return PriceExchange(system_, communicator, exchange, scale);
}

Choice CostModel::NcclChoiceFor(const Placement& group, const CollectiveRequest& request) {
  if (group.members == 1) return {};
  return ChooseAsNccl(CommunicatorOf(LayoutOf(group)), AsNcclSeesIt(request));
}

const NcclCommunicator& CostModel::CommunicatorOf(const GroupLayout& layout) {
  auto found = communicators_.find(layout);
  if (found == communicators_.end()) {
    found = communicators_.emplace(layout, MakeNcclCommunicator(system_, layout)).first;
  }
  return found->second;
}

}  // namespace commreplay
