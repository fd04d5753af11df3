#include "sim/calibration/evidence.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "sim/calibration/csv.h"
#include "sim/nccl/variables.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/input_guard.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

bool IsNamedAsCsv(const ListedFile& file) {
  const std::string path = Lowercase(file.path);
  return file.named && (path.ends_with(".csv") || path.ends_with(".tsv"));
}

// Rows and logs may describe their own machines, but the file describes only one.
void NoteOtherMachines(const System& base, std::span<const Measurement> measurements,
                       Notes& notes) {
  const auto network_of = [](const System& of) {
    return std::tuple(of.node.gpus_used, of.network.fabric, of.network.nics_per_node,
                      of.network.nic_gbps);
  };
  int64_t crowded = 0;
  int64_t on_this_network = 0;
  int64_t on_others = 0;
  for (const Measurement& measurement : measurements) {
    const Shape& shape = measurement.shape;
    const System machine = WithOverrides(base, shape.machine);
    if (machine.node.gpus > base.node.gpus) ++crowded;
    if (!LeavesDomain(base, shape)) continue;
    ++(network_of(machine) == network_of(base) ? on_this_network : on_others);
  }
  notes.Add(
      NoteId::kMoreRanksThanGpus,
      "Measurements have more ranks on a node than the system has GPUs; give --gpus-per-node.",
      crowded);
  if (on_this_network > 0 || on_others == 0) return;
  notes.Add(NoteId::kNodeUnlikeMeasured,
            fmt::format("The file describes nodes with {} and {} x {} Gb/s of {}, unlike any that "
                        "were measured; give --gpus-per-node, --nics-per-node, --nic-gbps and "
                        "--fabric to describe yours.",
                        Plural(base.node.gpus_used, "rank"), base.network.nics_per_node,
                        base.network.nic_gbps, Name(base.network.fabric)));
}

// They may have been set for the benchmark alone, so the file does not take them over.
void NoteOtherVariables(const System& base, std::span<const Measurement> measurements,
                        Notes& notes) {
  const auto variables_of = [&](const Measurement& measurement) {
    return WithOverrides(base, measurement.shape.machine).nccl.variables;
  };
  if (std::ranges::count(measurements, base.nccl.variables, variables_of) > 0) return;
  std::string flags;
  for (const auto& [name, value] : NamedValuesOf(variables_of(measurements.front()))) {
    flags += fmt::format(" --nccl-env '{}={}'", name, Printable(value));
  }
  notes.Add(NoteId::kVariablesUnlikeMeasured,
            fmt::format("Every measurement ran with NCCL variables that the file lacks. If your "
                        "jobs do too, calibrate with{}.",
                        flags));
}

}  // namespace

bool AddMeasurementCsv(const ListedFile& listed, Evidence& evidence) {
  const InputFile file(listed);
  if (!IsNamedAsCsv(listed) && !LooksLikeMeasurementCsv(file.head())) {
    MarkAsSkipped(listed.path);
    return false;
  }
  std::ranges::copy(ParseMeasurementCsv(file.bytes(), file.path(), evidence.notes),
                    std::back_inserter(evidence.measurements));
  return true;
}

void ReviewEvidence(const System& system, std::span<const std::string> paths, Evidence& evidence) {
  auto& [measurements, notes] = evidence;
  // nccl-tests prints a time for sizes that round down to nothing, but the library drops such
  // calls.
  const auto empty = std::erase_if(measurements, [](const Measurement& measurement) {
    return measurement.bytes == 0 && measurement.shape.op != Op::kBarrier;
  });
  notes.Add(NoteId::kEmptyMeasurements, "Operations of zero bytes were left out.",
            static_cast<int64_t>(empty));
  if (measurements.empty()) {
    std::string reasons;
    for (const Note& note : notes.entries()) {
      if (note.kind == NoteKind::kSkipped) reasons += " " + note.text;
    }
    throw Error("{}: holds no measurement to fit.{}", Join(paths, ", "), reasons);
  }
  notes.Add(NoteId::kRanksPerNodeAssumed,
            "Measurements that do not tell their ranks per node were given the system's.",
            std::ranges::count_if(measurements, [](const Measurement& measurement) {
              return !measurement.shape.machine.gpus_per_node;
            }));
  NoteOtherMachines(system, measurements, notes);
  NoteOtherVariables(system, measurements, notes);
}

}  // namespace commreplay
