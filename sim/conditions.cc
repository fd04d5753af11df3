#include "sim/conditions.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sim/job_nccl.h"
#include "sim/nccl/communicator.h"
#include "sim/nccl/variables.h"
#include "sim/parameters.h"
#include "sim/pricer.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/infer.h"

namespace commreplay {
namespace {

bool SharesNetworkLinks(const System& system) {
  return system.network.oversubscription > 1 ||
         system.nics_per_gpu() * system.node.gpus_used > system.network.nics_per_node;
}

bool HasGroupsSideBySideOnTheNetwork(const Schedule& schedule, const System& system) {
  const Topology topology(system);
  return std::ranges::any_of(schedule.operations, [&](const Operation& operation) {
    const bool is_send = CallAt(schedule.trace, MembersOf(schedule, operation)[0]).op == Op::kSend;
    const int32_t members = is_send ? 2 : *schedule.trace.groups[operation.group].size;
    return members < schedule.trace.world_size && UsesNetwork(topology, schedule, operation);
  });
}

std::string DescribeLastNode(const System& system, int32_t world_size) {
  const int32_t full = system.node.gpus_used * system.node.nodes_per_domain;
  const int32_t held = world_size % full;
  return fmt::format(
      "The {} holds {} of {} ranks, so it has fewer links and sets the pace of some operations. "
      "Compare with {} or {} ranks.",
      system.node.nodes_per_domain == 1 ? "last node" : "last node's NVLink domain", held, full,
      FormatCount(world_size - held), FormatCount(world_size - held + full));
}

// Counts operations. One without a size is not priced at all.
void NoteOtherLibraries(const Schedule& schedule, Notes& notes) {
  std::map<Library, int64_t> counts;
  for (OperationId id = 0; id < std::ssize(schedule.operations); ++id) {
    const Call& call = CallAt(schedule.trace, MembersOf(schedule, schedule.operations[id]).front());
    if (!BypassesNccl(call.library) || schedule.KeptNs(id)) continue;
    counts[call.library] += WeightOf(schedule, schedule.operations[id]);
  }
  for (const auto& [library, count] : counts) {
    notes.Add(NoteId::kNcclStandsIn,
              fmt::format("Operations that ran on {} are priced as NCCL's, which may be slower.",
                          Describe(library)),
              count);
  }
}

}  // namespace

Environment EnvironmentOf(const System& system, int32_t world_size) {
  const System::Node& node = system.node;
  const System::Network& network = system.network;
  Environment environment{.system = system.name,
                          .nodes = (world_size + node.gpus_used - 1) / node.gpus_used,
                          .gpus_per_node = std::min(world_size, node.gpus_used),
                          .nvlink_domain_size = node.gpus_used * node.nodes_per_domain};
  if (world_size > node.gpus_used && world_size % node.gpus_used != 0) {
    environment.ranks_per_node.assign(world_size / node.gpus_used, node.gpus_used);
    environment.ranks_per_node.push_back(world_size % node.gpus_used);
  }
  if (world_size > *environment.nvlink_domain_size) {
    environment.settings = {{"fabric", std::string(Name(network.fabric))},
                            {"nics-per-node", fmt::format("{}", network.nics_per_node)},
                            {"nic-gbps", fmt::format("{}", network.nic_gbps)},
                            {"oversubscription", fmt::format("{}", network.oversubscription)}};
  }
  environment.settings.merge(NamedValuesOf(system.nccl.variables));
  // An edited file may keep the name of the system that it came from.
  environment.settings["parameters"] = FingerprintOf(system);
  return environment;
}

Environment EnvironmentOf(const System& system, const Trace& trace) {
  Environment environment = EnvironmentOf(system, trace.world_size);
  if (system.nccl.chooser == Chooser::kNccl) {
    environment.versions["nccl"] = Name(ReleaseOf(WithNcclOf(trace, system)));
  }
  return environment;
}

Notes CautionsOn(const Schedule& schedule, const System& system, Mode mode,
                 int64_t limited_by_last_node) {
  Notes notes;
  if (mode == Mode::kPaced) CautionOnPacing(schedule.trace, notes);
  if (mode == Mode::kDrained && SharesNetworkLinks(system) &&
      HasGroupsSideBySideOnTheNetwork(schedule, system)) {
    notes.Add(NoteId::kDrainedLinksNotShared,
              "Drained, each operation has the network to itself. Groups that run side by side "
              "would share NICs or uplinks, so take the time of a pass from --mode chained.");
  }
  NoteOtherLibraries(schedule, notes);
  NoteOnNccl(schedule.trace, system, notes);
  notes.Add(NoteId::kLastNodeSetsPace, DescribeLastNode(system, schedule.trace.world_size),
            limited_by_last_node);
  return notes;
}

}  // namespace commreplay
