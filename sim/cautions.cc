#include "sim/cautions.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/pricer.h"
#include "trace/base/note_ids.h"
#include "trace/pacing.h"

namespace commreplay {
namespace {

bool SharesNetworkLinks(const System& system) {
  return system.network.oversubscription > 1 ||
         system.nics_per_gpu() * system.node.gpus_used > system.network.nics_per_node;
}

bool HasGroupsSideBySideOnTheNetwork(const Schedule& schedule, const System& system) {
  const Topology topology(system);
  return std::ranges::any_of(schedule.operations, [&](const Operation& operation) {
    return operation.member_count < schedule.trace.world_size &&
           UsesNetwork(topology, schedule, operation);
  });
}

}  // namespace

Notes CautionsOn(const Schedule& schedule, const System& system, Mode mode) {
  Notes notes;
  if (mode == Mode::kPaced) CautionOnPacing(schedule.trace, notes);
  if (!SharesNetworkLinks(system) || !HasGroupsSideBySideOnTheNetwork(schedule, system))
    return notes;
  const int32_t nics = system.network.nics_per_node;
  const int32_t gpus = system.node.gpus_used;
  if (mode == Mode::kDrained) {
    notes.Add(NoteId::kDrainedLinksNotShared,
              "Drained, each operation has the network to itself. Groups that run side by side "
              "would share NICs or uplinks, so take the time of a pass from --mode chained.");
  } else if (nics % gpus != 0 && gpus % nics != 0) {
    notes.Add(NoteId::kNicsUneven,
              fmt::format("A node's {} NICs do not divide evenly among its {} ranks. The most "
                          "crowded NIC sets the pace, so fewer NICs can be faster.",
                          nics, gpus));
  }
  return notes;
}

}  // namespace commreplay
