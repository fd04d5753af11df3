#include "trace/generate/probe.h"

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/replay.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "replay/launcher.h"
#include "replay/replay.h"
#include "report/probe/document.h"
#include "report/result.h"
#include "sim/probe_prices.h"
#include "trace/base/error.h"
#include "trace/base/input_guard.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// Large enough that bandwidth, not latency, sets the time.
constexpr int64_t kGpuBytes = 128 << 20;
constexpr int64_t kCpuBytes = 4 << 20;
constexpr int32_t kPasses = 9;

ProbeOptions ProbeOptionsFrom(const Arguments& arguments, const ReplayOptions& run) {
  ProbeOptions options{.has_gpus = run.backend == BackendKind::kNccl};
  options.partners = CountFrom(arguments, "partners", kMaxRanks).value_or(options.partners);
  options.bytes = options.has_gpus ? kGpuBytes : kCpuBytes;
  if (const std::optional<std::string> text = arguments.Text("bytes")) {
    options.bytes = ParseBytes(*text).value_or(0);
    if (options.bytes <= 0 || options.bytes > kMaxMessageBytes) {
      throw Error("--bytes takes one size up to {}, such as 64M, not \"{}\"",
                  FormatBytes(kMaxMessageBytes), *text);
    }
  }
  return options;
}

// The ranks that were launched say how many a node has.
FlagGroup ProbeSystemFlags() {
  FlagGroup group = SystemFlags();
  group.title = "To judge against a system too";
  std::erase_if(group.flags, [](const Flag& flag) { return flag.name == "gpus-per-node"; });
  return group;
}

std::optional<System> SystemIfGiven(const Arguments& arguments, Notes& notes) {
  for (const Flag& flag : ProbeSystemFlags().flags) {
    if (arguments.Has(flag.name)) return SystemFrom(arguments, notes);
  }
  return std::nullopt;
}

void WriteProbe(const Output& output, const Probe& probe) {
  WriteReport(output, {[&] { return DocumentOf(probe); }, [&] { return ToJson(probe); }});
  if (output.path && !output.is_delimited()) PrintWarningsAndNotes(DocumentOf(probe), PrintMessage);
}

ExitStatus RunProbe(const Arguments& arguments) {
  if (LauncherWritesToTerminal()) TreatStandardErrorAsTerminal();
  // With NCCL_DEBUG, NCCL prints to C's standard output. Reports go to the descriptor itself.
  stdout = stderr;
  // Hosts that NVLink joins would otherwise leave their NICs untested.
  setenv("NCCL_MNNVL_ENABLE", "0", /*replace=*/0);

  ProbeOptions options;
  ProbePlan plan;
  Notes notes;
  std::optional<System> system;
  std::vector<RankFault> faults;
  bool is_finding = false;
  const auto take_options = [&] {
    ReplayOptions run = BackendOptionsFrom(arguments);
    run.mode = Mode::kDrained;
    run.validate = true;
    run.warmup_passes = 1;
    if (!arguments.Has("passes")) run.timed_passes = kPasses;
    options = ProbeOptionsFrom(arguments, run);
    OutputAsGiven(arguments);  // `report` may come before `load`, and must not throw for a flag.
    return run;
  };
  const auto load = [&](int32_t /*ranks*/) {
    if (const auto library = arguments.Text("nccl-library")) MarkAsInput(*library);
    system = SystemIfGiven(arguments, notes);
    FindTable(DocumentOf(Probe()), OutputFrom(arguments).table);
    return PrepareToRun(GenerateProbe(plan));
  };
  const auto report = [&](const MatchedTrace& /*matched*/, Timings timings) {
    // Without a pass, `load` may still be running.
    if (!timings.passes.empty() && system) {
      plan = PriceProbe(std::move(plan), *system);
      timings.environment.system = system->name;
      timings.notes.Merge(notes);
    }
    const Probe probe = JudgeProbe(plan, timings, faults);
    is_finding = IsFinding(probe);
    WriteProbe(OutputAsGiven(arguments), probe);
  };
  Replay({.options = take_options,
          .load = load,
          .report = report,
          .print = PrintMessage,
          .progress = ProgressBar("probing"),
          .placed = [&](std::span<const RankPlace> places) { plan = PlanProbe(places, options); },
          .blame = [&](std::span<const RankFault> of) { faults.assign(of.begin(), of.end()); }});
  return is_finding ? ExitStatus::kFinding : ExitStatus::kDone;
}

}  // namespace

Command ProbeCommand() {
  const FlagGroup tests = {
      "The tests",
      {{"partners", "N", "Pair each host with at least N others on every rail, or with all (7)."},
       {"bytes", "SIZE", "The size of each call (128M on nccl, 4M on mpi)."},
       {"passes", "N", "Time each test so often (9)."}}};
  return {.name = "probe",
          .summary = "Find a cluster's slow GPU, host, NIC or link",
          .description =
              "Start it as you would a replay, with a rank on each GPU. It checks the data of, and "
              "times, each GPU, each host, and pairs of hosts side by side, rail by rail. It names "
              "the fewest parts that explain what was slower than its peers or than --system, "
              "hung or went wrong, and then exits with 1.",
          .flags = {BackendFlags(), tests, ProbeSystemFlags(), OutputFlags()},
          .examples = {"mpiexec -n 2 commreplay probe --backend mpi"},
          .run = RunProbe,
          .refuse = [](const Error& error) { RefuseOnAllRanks(error, PrintMessage); }};
}

}  // namespace commreplay
