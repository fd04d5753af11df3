#include "report/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/dry_run.h"
#include "cli/flags/combinations.h"
#include "cli/flags/output.h"
#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "report/plan/document.h"
#include "report/run/writer.h"
#include "sim/error_band.h"
#include "sim/scenarios.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::array<ListFlag, 8> kLists = {{{"system", "NAME|FILE,..."},
                                             {"ranks", "N,..."},
                                             {"gpus-per-node", "N,..."},
                                             {"fabric", "FABRIC,..."},
                                             {"nics-per-node", "N,..."},
                                             {"nic-gbps", "RATE,..."},
                                             {"oversubscription", "RATIO,..."},
                                             {"compute-scale", "F,..."}}};

struct Scenarios {
  std::vector<DryRunSetup> setups;
  std::vector<ScenarioRun> runs;  // As many.
  std::vector<Notes> notes;       // As many, on their systems.
};

results::Scenario Described(const Combination& combination, const DryRunSetup& setup) {
  results::Scenario scenario;
  for (const std::string& word : combination.words) scenario.add_flags(Printable(word));
  scenario.add_flags("--mode");
  scenario.add_flags(std::string(Name(setup.options.simulation.mode)));
  scenario.set_system(Printable(*combination.arguments.Text("system")));
  scenario.set_gpus_per_node(setup.system.node.gpus_used);
  const System::Network& network = setup.system.network;
  scenario.set_fabric(std::string(Name(network.fabric)));
  scenario.set_nics_per_node(network.nics_per_node);
  scenario.set_nic_gbps(network.nic_gbps);
  scenario.set_oversubscription(network.oversubscription);
  scenario.set_compute_scale(setup.options.what_ifs.scale.compute);
  return scenario;
}

Scenarios ScenariosFrom(const Arguments& arguments) {
  const std::vector<Combination> combinations =
      CombinationsOf(arguments, SimulateCommand().flags, kLists);
  // One compute scale other than 1 makes them all paced, or their times could not be compared.
  Mode mode = Mode::kDrained;
  for (const Combination& one : combinations) mode = std::max(mode, ModeFrom(one.arguments));
  Scenarios scenarios;
  for (const Combination& one : combinations) {
    scenarios.setups.push_back(
        {SystemFrom(one.arguments, scenarios.notes.emplace_back()),
         {.simulation = {mode, SlowRanksFrom(arguments)}, .what_ifs = WhatIfsFrom(one.arguments)}});
    scenarios.runs.push_back({Described(one, scenarios.setups.back())});
  }
  return scenarios;
}

// As --recorded-on takes it. `name` is the one that --system got.
std::string WordForMeasured(std::string_view name, const System& system) {
  const System::Calibrated& seen = system.calibrated;
  if (seen.gpus_used == 0) return system.base;
  return fmt::format(
      "{},gpus-per-node={},fabric={},nics-per-node={},nic-gbps={},oversubscription={}", name,
      seen.gpus_used, Name(seen.network.fabric), seen.network.nics_per_node, seen.network.nic_gbps,
      seen.network.oversubscription);
}

// On another row's system, `simulate` would not know of the one that explains the recording best.
void NameRecordingsSystem(size_t index, Scenarios& scenarios) {
  const std::string name(scenarios.runs[index].setup.system());
  const std::string word = WordForMeasured(name, scenarios.setups[index].system);
  for (ScenarioRun& run : scenarios.runs) {
    if (run.setup.system() == name) continue;
    run.setup.add_flags("--recorded-on");
    run.setup.add_flags(word);
  }
}

CapacityPlan Run(const ScenarioRunner& runner, const SummaryOptions& summary,
                 Scenarios& scenarios) {
  const auto summarise = [&](size_t index, Prediction& prediction) {
    prediction.timings.notes.Merge(scenarios.notes[index]);
    SummaryOptions options = summary;
    options.assumptions = prediction.assumptions;
    scenarios.runs[index].outcome =
        OutcomeOf(Summarise(prediction.schedule, prediction.timings, options));
  };
  const auto failures = runner.RunAll(summarise, ProgressBar("simulating"));
  for (size_t index = 0; index < failures.size(); ++index) {
    scenarios.runs[index].setup.set_ranks(runner.RanksOf(index));
    scenarios.runs[index].failure = failures[index].value_or("");
  }
  const auto shared_error = [&](size_t a, size_t b) {
    return SharedErrorShare(scenarios.setups[a].system, runner.RanksOf(a),
                            scenarios.setups[b].system, runner.RanksOf(b));
  };
  return PlanOf(scenarios.runs, shared_error, runner.Cautions());
}

ExitStatus RunPlan(const Arguments& arguments) {
  // Bad flags are found before a long read.
  const RunOutputs outputs = RunOutputsFrom(arguments);
  CheckRunOutputs(
      {.report = {.path = outputs.report.path}, .timeline_path = outputs.timeline_path});
  FindTable(DocumentOf(CapacityPlan()), outputs.report.table);
  Scenarios scenarios = ScenariosFrom(arguments);
  const std::optional<System> recorded_on = RecordedOnFrom(arguments);

  const ScenarioRunner runner(LoadRecordedTrace(arguments, arguments.operands()), scenarios.setups,
                              recorded_on);
  if (const auto index = runner.recorded_on()) NameRecordingsSystem(*index, scenarios);
  CapacityPlan plan = Run(runner, outputs.summary, scenarios);
  if (outputs.label) plan.set_label(Printable(*outputs.label));
  WriteReport(outputs.report, {[&] { return DocumentOf(plan); }, [&] { return ToJson(plan); }});
  if (outputs.timeline_path) {
    const Prediction best = runner.Run(plan.best());
    WriteTimelineOf(outputs, best.schedule, best.timings, PrintMessage);
  }
  return ExitStatus::kDone;
}

}  // namespace

Command PlanCommand() {
  return {
      .name = "plan",
      .operands = "TRACE...",
      .summary = "Compare a job on every combination of systems, sizes and networks",
      .description =
          "Simulates the trace once for every combination of the comma lists in --system, --ranks, "
          "--gpus-per-node, --fabric, --nics-per-node, --nic-gbps, --oversubscription and "
          "--compute-scale. It names the one with the most throughput, says what limits it, and "
          "calls another slower only if the difference exceeds the error that they do not share. "
          "--timeline is the best one's.",
      .flags = WithLists(SimulateCommand().flags, kLists),
      .examples = {"commreplay plan traces/ddp-gloo --mode paced --system a100-sxm,b200 --ranks "
                   "16,64 --nic-gbps 25,400"},
      .run = RunPlan};
}

}  // namespace commreplay
