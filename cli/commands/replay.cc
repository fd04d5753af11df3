#include "replay/replay.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "cli/command.h"
#include "cli/dry_run.h"
#include "cli/flags/output.h"
#include "cli/flags/replay.h"
#include "cli/flags/report.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "cli/overwrite.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/export/param.h"
#include "trace/fill/schedule.h"
#include "trace/transform/fit.h"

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

// As the launcher gives it, if there is one.
std::optional<std::string_view> LaunchedRank() {
  for (const char* variable : {"PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(variable)) return rank;
  }
  return std::nullopt;
}

// The ranks meet first, so that a thousand of them give one message.
void RefuseOnce(const Error& error) {
  if (!LaunchedRank()) throw error;
  Replay({.options = [&]() -> ReplayOptions { throw error; }, .print = PrintMessage});
}

void DryRun(const Arguments& arguments) {
  // PARAM's users start its dry run under a launcher too, and want one report.
  if (LaunchedRank().value_or("0") != "0") return;
  CheckDryRunFlags(arguments);
  RunDry(arguments, TracePaths(arguments), ReplayModeFrom(arguments));
}

// Another run's files would be read as ranks of this one.
void PrepareOutputFolder(const std::string& folder, std::span<const int32_t> ranks,
                         std::span<const std::string> trace_paths) {
  std::error_code left_to_the_check;
  for (const std::string& path : trace_paths) {
    if (!std::filesystem::equivalent(path, folder, left_to_the_check)) continue;
    throw Error("{}: --output-path would mix its files with the trace's; give another folder",
                folder);
  }
  std::filesystem::create_directories(folder, left_to_the_check);
  CheckWritable(ParamLatenciesPath(folder, ranks.front()));
  std::set<std::string> replaced;
  for (const int32_t rank : ranks) replaced.emplace(FileName(ParamLatenciesPath(folder, rank)));
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kParamLatenciesPrefix) || replaced.contains(name)) continue;
    throw Error("{}: holds {} of another run; give a new or empty folder", folder, name);
  }
}

Schedule Load(const Arguments& arguments, int32_t ranks) {
  CheckRunReportFlags(arguments);
  Trace trace = LoadTrace(arguments, TracePaths(arguments));
  if (arguments.Has("auto-shrink")) trace = FitToRanks(std::move(trace), ranks);
  Schedule schedule = PrepareToRun(std::move(trace));
  CheckRunReportFlags(arguments, schedule.trace);
  if (const auto folder = arguments.Text("output-path")) {
    PrepareOutputFolder(*folder, OutputRanksFrom(arguments, schedule.trace.world_size),
                        TracePaths(arguments));
  }
  return schedule;
}

void WriteReports(const Arguments& arguments, const MatchedTrace& matched, const Timings& timings) {
  // A job may fail before Load has come to this check.
  if (CountCalls(matched.trace) == 0) RefuseToOverwrite(arguments, TracePaths(arguments));
  WriteRunReport(arguments, matched, timings);
  const std::optional<std::string> folder = arguments.Text("output-path");
  // PARAM's files have no place to say that a run failed.
  if (folder && timings.failure.empty()) {
    WriteParamLatencies(matched, timings, OutputRanksFrom(arguments, matched.trace.world_size),
                        *folder);
  }
}

// Only a result file can be replaced by a later one; a pipe or a device would get both.
void Checkpoint(const Arguments& arguments, const MatchedTrace& matched, const Timings& timings) {
  const Output output = OutputFrom(arguments);
  if (output.kind != Output::kJson || !output.path) return;
  if (std::filesystem::is_other(*output.path)) return;
  WriteRunReportWithoutTimeline(arguments, matched, timings);
}

ExitStatus RunReplay(const Arguments& arguments) {
  if (arguments.Has("dry-run")) {
    DryRun(arguments);
    return ExitStatus::kDone;
  }
  // With NCCL_DEBUG, NCCL prints to C's standard output. Reports go to the descriptor itself.
  stdout = stderr;
  Replay({.options = std::bind_front(OptionsFrom, std::cref(arguments)),
          .load = std::bind_front(Load, std::cref(arguments)),
          .report = std::bind_front(WriteReports, std::cref(arguments)),
          .checkpoint = std::bind_front(Checkpoint, std::cref(arguments)),
          .print = PrintMessage});
  return ExitStatus::kDone;
}

}  // namespace

Command ReplayCommand() {
  std::vector<FlagGroup> flags = ReplayFlags();
  FlagGroup dry_run = SimulateFlags();
  dry_run.title = "With --dry-run";
  flags.insert(flags.end(), {TraceFlags(), RunReportFlags(), dry_run});
  return {.name = "replay",
          .operands = "TRACE...",
          .summary = "Issue a trace's calls again, on GPUs or CPUs, and time them",
          .description =
              "Start it with mpiexec or srun, one process for each rank of the trace. Rank 0 reads "
              "the whole trace, proves that it cannot deadlock, and reports. The others read their "
              "own calls from a .ctrace file, or are sent them. A time-out, a signal or a lost "
              "rank ends the whole job with a message that says where each rank was, and a report "
              "of the passes that were completed.",
          .flags = std::move(flags),
          .examples = {"mpiexec -n 2 commreplay replay traces/ddp-gloo --backend mpi --auto-shrink "
                       "--validate",
                       "commreplay replay traces/fsdp-nccl --dry-run --system h100-sxm"},
          .run = RunReplay,
          .refuse = RefuseOnce};
}

}  // namespace commreplay
