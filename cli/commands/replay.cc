#include "replay/replay.h"

#include <cstdio>
#include <filesystem>
#include <optional>

#include "cli/command.h"
#include "cli/dry_run.h"
#include "cli/flags/replay.h"
#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "replay/launcher.h"
#include "sim/recorded_job.h"
#include "trace/base/error.h"
#include "trace/base/input_guard.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

std::vector<std::string> TracePaths(const Arguments& arguments) {
  std::vector<std::string> paths = arguments.operands();
  if (const auto path = arguments.Text("trace-path")) paths.push_back(*path);
  return paths;
}

ReplayOptions OptionsFrom(const Arguments& arguments) {
  ReplayOptions options = ReplayOptionsFrom(arguments);
  const std::vector<std::string> paths = TracePaths(arguments);
  if (paths.size() == 1 && !ChangesCalls(arguments)) options.ctrace_path = paths.front();
  return options;
}

std::optional<ParamOutput> ParamOutputFrom(const Arguments& arguments, int32_t world_size) {
  const std::optional<std::string> folder = arguments.Text("output-path");
  if (!folder) return std::nullopt;
  for (const std::string& path : TracePaths(arguments)) {
    if (std::error_code absent; !std::filesystem::equivalent(path, *folder, absent)) continue;
    throw Error("{}: --output-path would mix its files with the trace's; give another folder",
                *folder);
  }
  return ParamOutput{*folder, OutputRanksFrom(arguments, world_size)};
}

Schedule Load(const Arguments& arguments, int32_t ranks, ReplayWriter& writer) {
  if (const auto library = arguments.Text("nccl-library")) MarkAsInput(*library);
  CheckRunReportFlags(arguments);
  const WhatIfs what_ifs = WhatIfsFrom(arguments);
  const std::optional<System> recorded_on = RecordedOnFrom(arguments);
  Trace recording = LoadRecordedTrace(arguments, TracePaths(arguments));
  const Mode mode = ReplayModeFrom(arguments);
  if (mode == Mode::kPaced) writer.MeasureRecording(recording);
  auto [schedule, assumptions] =
      PrepareJob(ExamineJob(std::move(recording), mode, recorded_on, /*targets=*/{}), what_ifs,
                 arguments.Has("auto-shrink") ? ranks : Maybe<int32_t>());
  writer.Assume(assumptions);
  writer.Prepare(schedule, ReplayOptionsFrom(arguments).timed_passes,
                 ParamOutputFrom(arguments, schedule.trace.world_size));
  return std::move(schedule);
}

ExitStatus RunReplay(const Arguments& arguments) {
  if (LauncherWritesToTerminal()) TreatStandardErrorAsTerminal();
  if (arguments.Has("dry-run")) {
    if (!AgreeOnDryRun(PrintMessage)) return ExitStatus::kDone;
    CheckDryRunFlags(arguments);
    RunDry(arguments, TracePaths(arguments), ReplayModeFrom(arguments));
    return ExitStatus::kDone;
  }
  // With NCCL_DEBUG, NCCL prints to C's standard output. Reports go to the descriptor itself.
  stdout = stderr;
  std::optional<ReplayWriter> writer;
  const auto options = [&] {
    writer.emplace(RunOutputsFrom(arguments), PrintMessage);
    return OptionsFrom(arguments);
  };
  Replay({.options = options,
          .load = [&](int32_t ranks) { return Load(arguments, ranks, *writer); },
          .report = [&](const auto& matched, const auto& times) { writer->Write(matched, times); },
          .checkpoint = [&](const auto& matched,
                            const auto& times) { writer->Checkpoint(matched, times); },
          .print = PrintMessage,
          .progress = ProgressBar("replaying")});
  return ExitStatus::kDone;
}

}  // namespace

Command ReplayCommand() {
  std::vector<FlagGroup> flags = ReplayFlags();
  FlagGroup dry_run = SimulateFlags();
  dry_run.title = "With --dry-run";
  flags.insert(flags.end(), {TraceFlags(), WhatIfFlags(), RunReportFlags(), dry_run});
  return {.name = "replay",
          .operands = "TRACE...",
          .summary = "Issue a trace's calls again, on GPUs or CPUs, and time them",
          .description =
              "Start it with mpiexec, srun or torchrun, or with RANK, WORLD_SIZE, MASTER_ADDR and "
              "MASTER_PORT set: one process for each rank of the trace. Rank 0 reads "
              "the whole trace, proves that it cannot deadlock, and reports. The others read their "
              "own calls from a .ctrace file, or are sent them. A time-out, a signal or a lost "
              "rank ends the whole job with a message that says where each rank was, and a report "
              "of the passes that were completed.",
          .flags = std::move(flags),
          .examples = {"mpiexec -n 2 commreplay replay traces/ddp-gloo --backend mpi --auto-shrink "
                       "--validate",
                       "commreplay replay traces/fsdp-nccl --dry-run --system h100-sxm"},
          .run = RunReplay,
          .refuse = [](const Error& error) { RefuseOnAllRanks(error, PrintMessage); }};
}

}  // namespace commreplay
