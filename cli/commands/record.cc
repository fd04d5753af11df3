#include <cmath>
#include <csignal>

#include "cli/command.h"
#include "cli/messages.h"
#include "record/job/child.h"
#include "record/job/environment.h"
#include "record/job/folder.h"
#include "trace/base/error.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

int SignalNamed(const std::string& text) {
  std::string name = Lowercase(text);
  if (name.starts_with("sig")) name.erase(0, 3);
  if (name == "usr1") return SIGUSR1;
  if (name == "usr2") return SIGUSR2;
  if (name == "rtmin") return SIGRTMIN;
  throw Error("--signal is USR1, USR2 or RTMIN, not \"{}\"", text);
}

record::Settings SettingsOf(const Arguments& arguments) {
  constexpr double kLongestS = 1e9;
  arguments.Require("output");
  record::Settings settings{
      .folder = *arguments.Text("output"),
      .delay_ms = std::llround(arguments.Real("delay", 0, kLongestS).value_or(0) * 1e3),
      .duration_ms = std::llround(arguments.Real("duration", 0.001, kLongestS).value_or(0) * 1e3),
      .gpu_times = !arguments.Has("no-gpu-times")};
  if (settings.folder.empty()) throw Error("-o needs the name of a folder");
  if (const auto signal = arguments.Text("signal")) settings.signal = SignalNamed(*signal);
  if (arguments.Has("signal") && arguments.Has("delay")) {
    throw Error("--delay and --signal both open the window; give one");
  }
  if (const auto size = arguments.Text("max-size")) {
    settings.max_bytes = ParseBytes(*size).value_or(0);
    if (settings.max_bytes < record::kLeastMaxBytes || settings.max_bytes > record::kMostMaxBytes) {
      throw Error("--max-size takes a size from 4K to 16G, not \"{}\"", *size);
    }
  }
  return settings;
}

ExitStatus Record(const Arguments& arguments) {
  const record::Settings settings = SettingsOf(arguments);
  if (arguments.operands().empty() != arguments.Has("print-env")) {
    throw Error("record needs either a command after --, or --print-env; see --help");
  }
  std::optional<record::Source> only;
  if (const auto library = arguments.Text("only")) {
    only = *library == "mpi" ? record::Source::kMpi : record::Source::kNccl;
  }
  record::LeaveBundlesLibraryPath();
  const record::Variables variables = record::VariablesFor(settings, only);
  if (arguments.Has("print-env")) {
    record::RefuseToMix(settings.folder);
    WriteStandardOutput(record::FormatVariables(variables));
    return ExitStatus::kDone;
  }
  record::MakeFolder(settings.folder);
  record::RefuseToMix(settings.folder);
  const int status = record::RunChild(arguments.operands(), variables, settings.signal, [&] {
    const std::string message = record::SignalWindow(settings.folder, settings.signal);
    if (!message.empty()) PrintMessage(message);
  });
  for (const std::string& message : record::CloseFolder(settings.folder, status != 0)) {
    PrintMessage(message);
  }
  record::EndLike(status);
}

}  // namespace

Command RecordCommand() {
  const FlagGroup recording = {
      "Recording",
      {{"output", "DIR", "The folder, which must not hold a recording yet.", {"o"}},
       {"print-env", "",
        "Run nothing, and print the variables that record a job which starts some other way."},
       {"only", "mpi|nccl", "Record only this library's calls."},
       {"max-size", "BYTES",
        "The cap on each process's file, past which it runs on unrecorded. The default is 1G, or "
        "16 million MPI calls."},
       {"no-gpu-times", "",
        "Ask NCCL for no kernel times. It costs the job less, and loses a CUDA graph's replays "
        "within a node."}}};
  const FlagGroup window = {
      "Window",
      {{"delay", "SECONDS", "Start so long after the job has started MPI or NCCL."},
       {"duration", "SECONDS", "Stop so long after the start. The job runs on."},
       {"signal", "NAME",
        "Start when record or the ranks get this signal, and stop on the next: USR1, USR2 or "
        "RTMIN."}}};
  return {.name = "record",
          .operands = "-- COMMAND...",
          .summary = "Run an unmodified NCCL or MPI job, and record its calls",
          .description =
              "It goes before the launcher, or after it on every rank. The folder is a trace for "
              "any command, also if the job was killed or hangs. No data and no environment is "
              "stored.\n"
              "Signals go on to the command, and the exit status is the command's.",
          .flags = {recording, window},
          .examples = {"commreplay record -o recorded -- mpiexec -n 2 commreplay replay "
                       "traces/ddp-gloo --backend mpi --auto-shrink --passes 1",
                       "commreplay record -o later --delay 600 --duration 30 --print-env"},
          .run = Record};
}

}  // namespace commreplay
