#include "sim/system.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {

std::string_view Name(Fabric fabric) { return kFabricNames.at(static_cast<size_t>(fabric)); }

std::optional<Fabric> ParseFabric(std::string_view name) {
  const auto* found = std::ranges::find(kFabricNames, Lowercase(name));
  if (found == kFabricNames.end()) return std::nullopt;
  return static_cast<Fabric>(found - kFabricNames.begin());
}

NetworkWiring NetworkOf(const System& system) {
  const System::Network& network = system.network;
  return {network.fabric, network.nics_per_node, network.nic_gbps, network.oversubscription};
}

System WithOverrides(System system, const Overrides& overrides) {
  system.node.gpus_used = overrides.gpus_per_node.value_or(system.node.gpus_used);
  if (!system.node.own_gpus) system.node.own_gpus = system.node.gpus;
  system.node.gpus = std::max(system.node.gpus, system.node.gpus_used);
  System::Network& network = system.network;
  network.fabric = overrides.fabric.value_or(network.fabric);
  network.nics_per_node = overrides.nics_per_node.value_or(network.nics_per_node);
  network.nic_gbps = overrides.nic_gbps.value_or(network.nic_gbps);
  network.oversubscription = overrides.oversubscription.value_or(network.oversubscription);
  if (overrides.nccl_version) system.nccl.given_version = overrides.nccl_version;
  if (!system.nccl.own_variables) system.nccl.own_variables = system.nccl.variables;
  const auto replace = [&]<typename Value>(Value NcclVariables::*variable) {
    const Value& value = overrides.nccl_variables.*variable;
    if (value != Value()) system.nccl.variables.*variable = value;
  };
  replace(&NcclVariables::algo);
  replace(&NcclVariables::proto);
  replace(&NcclVariables::min_nchannels);
  replace(&NcclVariables::max_nchannels);
  replace(&NcclVariables::min_ctas);
  replace(&NcclVariables::max_ctas);
  return system;
}

System WithOverrides(System system, const Overrides& overrides, Notes& notes) {
  if (overrides.gpus_per_node > system.node.gpus) {
    notes.Add(NoteId::kNodeSizeOverridden,
              fmt::format("A node of {} has {} GPUs. It was given {}, so its GPU links join {}.",
                          system.name, system.node.gpus, *overrides.gpus_per_node,
                          *overrides.gpus_per_node * system.node.nodes_per_domain));
  }
  return WithOverrides(std::move(system), overrides);
}

}  // namespace commreplay
