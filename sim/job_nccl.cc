#include "sim/job_nccl.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "sim/cost.h"
#include "sim/nccl/communicator.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

// Calls on all ranks, by the algorithm that the recording names.
std::map<Algorithm, int64_t> CountRecordedChoices(const Trace& trace) {
  std::vector<int64_t> ranks_of_program(trace.programs.size());
  for (const RankTrace& rank : trace.ranks) ++ranks_of_program[rank.program];
  std::map<Algorithm, int64_t> counts;
  for (size_t index = 0; index < trace.programs.size(); ++index) {
    for (const Call& call : trace.programs[index].calls) {
      if (call.choice.algorithm == Algorithm::kUnknown || IsExchange(call.op)) continue;
      counts[call.choice.algorithm] += ranks_of_program[index];
    }
  }
  return counts;
}

// All that NCCL's choice goes by, so nothing that calibration fits. Within one domain, the network
// does not count.
auto AsNcclSeesIt(const Trace& trace, const System& system) {
  const System::Node& node = system.node;
  const bool spans = trace.world_size > node.gpus_used * node.nodes_per_domain;
  const System::Network network = spans ? system.network : System::Network();
  return std::tuple(system.base, node.gpu, node.mesh, node.gpus_per_bridge, node.nodes_per_domain,
                    std::min(node.gpus_used, trace.world_size), system.nvls.available,
                    network.fabric, network.nics_per_node, network.nic_gbps, system.nccl.variables,
                    ModelledReleaseOf(WithNcclOf(trace, system)));
}

}  // namespace

System WithNcclOf(const Trace& trace, System system) {
  if (ParseNcclRelease(trace.nccl_version)) system.nccl.version = trace.nccl_version;
  return system;
}

System WithoutNcclWhatIfs(System system) {
  system.nccl.given_version.reset();
  system.nccl.variables = system.nccl.own_variables.value_or(system.nccl.variables);
  return system;
}

bool ChoosesAsRecorded(const Trace& trace, const std::optional<System>& recorded_on,
                       const System& target) {
  // The GPU of a built-in system would have named it.
  const bool names_its_gpu = std::ranges::any_of(
      trace.work, [](const WorkGraph& graph) { return !graph.gpu_model.empty(); });
  if (!recorded_on && names_its_gpu && target.name == target.base) return false;
  return AsNcclSeesIt(trace, target) ==
         AsNcclSeesIt(trace, recorded_on.value_or(WithoutNcclWhatIfs(target)));
}

void NoteOnNccl(const Trace& trace, const System& system, Notes& notes) {
  const System with_nccl = WithNcclOf(trace, system);
  const NcclRelease release = ReleaseOf(with_nccl);
  if (const NcclRelease modelled = ModelledReleaseOf(with_nccl);
      modelled != release && system.nccl.chooser == Chooser::kNccl) {
    notes.Add(NoteId::kNcclReleaseNotModelled,
              fmt::format("NCCL {} is taken to choose algorithms as {} does.", Name(release),
                          Name(modelled)));
  }
  if (system.nccl.given_version && system.nccl.chooser == Chooser::kFastest) {
    notes.Add(NoteId::kNcclVersionUnused,
              fmt::format("{} takes the fastest algorithm for each call, whatever NCCL {} would "
                          "prefer; see nccl.chooser in its file.",
                          system.name, Name(release)));
  }
  for (const auto& [algorithm, calls] : CountRecordedChoices(trace)) {
    if (algorithm == Algorithm::kSymmetric || algorithm == Algorithm::kCollNetDirect ||
        algorithm == Algorithm::kCollNetChain) {
      notes.Add(NoteId::kRecordedChoiceNotPriced,
                fmt::format("Calls that ran as {} kernels are priced with NCCL's other algorithms, "
                            "which may be slower.",
                            Name(algorithm)),
                calls);
    } else if (system.nccl.keeps_recorded_choices) {
      notes.Add(NoteId::kRecordedChoicesKept,
                fmt::format("Calls keep the algorithm and protocol that were recorded. If the job "
                            "did not run on {}, name its machine with --recorded-on.",
                            system.name),
                calls);
    }
  }
}

}  // namespace commreplay
