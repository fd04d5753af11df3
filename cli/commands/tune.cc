#include "tune/tune.h"

#include <algorithm>
#include <filesystem>

#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/quantities.h"
#include "cli/flags/replay.h"
#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "replay/launcher.h"
#include "trace/base/error.h"
#include "trace/base/text.h"
#include "tune/tried_values.h"

namespace commreplay {
namespace {

using Names = std::initializer_list<std::string_view>;

FlagGroup Without(FlagGroup group, Names names) {
  std::erase_if(group.flags,
                [&](const Flag& flag) { return std::ranges::count(names, flag.name); });
  return group;
}

FlagGroup Only(FlagGroup group, Names names) {
  std::erase_if(group.flags,
                [&](const Flag& flag) { return std::ranges::count(names, flag.name) == 0; });
  return group;
}

FlagGroup SearchFlags() {
  constexpr Flag::Count kRepeatable = Flag::kRepeatable;
  return {
      "The search",
      {{"launcher", "COMMAND",
        "What starts the ranks: 'mpiexec -n 8', srun or torchrun with theirs."},
       {"try",
        "NAME=A,B",
        "Values for a variable. Write \\, for a comma within one.",
        {},
        kRepeatable},
       {"nccl-library",
        "PATH",
        "The baseline's NCCL. Each further one is a candidate.",
        {},
        kRepeatable},
       {"budget", "TIME", "Run for up to so many seconds, or 30m or 2h, until all is settled."},
       {"threshold", "PERCENT", "The least gain, or loss by a library, that matters (2)."},
       {"run-timeout", "TIME", "End a run as hung after this (ten times the first, plus 30 s)."},
       {"runs", "FOLDER", "Keep the runs here, where rank 0 can write, and resume from them."}}};
}

// Of replay's own. Each run gets them as they were given.
std::vector<FlagGroup> PassedFlags() {
  std::vector<FlagGroup> groups = ReplayFlags();
  groups.pop_back();  // PARAM's.
  for (FlagGroup& group : groups) group = Without(group, {"dry-run", "nccl-library"});
  groups.front().flags.push_back(Only(RunReportFlags(), {"colls-per-batch"}).flags.front());
  groups.push_back(WhatIfFlags());
  return groups;
}

// The baseline's run tells the rest.
FlagGroup SimulatorFlags() {
  FlagGroup group = Without(SystemFlags(), {"gpus-per-node", "nccl-version", "nccl-env"});
  group.title = "Without --try, for the simulator (by default the system of the run's GPU)";
  return group;
}

tune::Words ReplayWordsFrom(const Arguments& arguments) {
  std::vector<FlagGroup> groups = PassedFlags();
  groups.push_back(Only(TraceFlags(), {"ranks", "rebalance"}));  // They are what-ifs too.
  tune::Words words;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      if (flag.value.empty() && arguments.Has(flag.name)) {
        words.push_back(fmt::format("--{}", flag.name));
      }
      for (const std::string& value : arguments.All(flag.name)) {
        words.push_back(fmt::format("--{}={}", flag.name, value));
      }
    }
  }
  return words;
}

// Ranks may start in another folder. A bare name is for the dynamic linker, unless a file has it.
tune::Words LibrariesFrom(const Arguments& arguments) {
  namespace fs = std::filesystem;
  tune::Words libraries;
  for (const std::string& word : arguments.All("nccl-library")) {
    const std::vector<std::string_view> paths =
        fs::exists(word) ? std::vector<std::string_view>{word} : Split(word, ',');
    for (const std::string_view path : paths) {
      if (path.empty()) throw Error("--nccl-library \"{}\" has an empty path", word);
      libraries.emplace_back(Contains(path, "/") || fs::exists(path) ? fs::absolute(path) : path);
    }
  }
  return libraries;
}

tune::Request RequestFrom(const Arguments& arguments) {
  arguments.Require("launcher");
  tune::Request request{.launcher = tune::SplitLauncher(*arguments.Text("launcher")),
                        .replay_flags = ReplayWordsFrom(arguments),
                        .tried_values = tune::ParseTriedValues(arguments.All("try")),
                        .libraries = LibrariesFrom(arguments),
                        .what_ifs = WhatIfsFrom(arguments),
                        .rules = {.budget_seconds = SecondsFrom(arguments, "budget")},
                        .run_timeout_seconds = SecondsFrom(arguments, "run-timeout"),
                        .folder = arguments.Text("runs"),
                        .print = PrintMessage};
  if (const auto threshold = FractionFrom(arguments, "threshold", 99)) {
    request.rules.threshold = *threshold;
  }
  const auto is_given = [&](const Flag& flag) { return arguments.Has(flag.name); };
  if (Notes unused; std::ranges::any_of(SimulatorFlags().flags, is_given)) {
    request.system = SystemFrom(arguments, unused);
  }
  // What replay would refuse is refused before any launch.
  tune::Words words = request.replay_flags;
  if (!request.libraries.empty()) words.push_back("--nccl-library=" + request.libraries.front());
  request.uses_nccl =
      ReplayOptionsFrom(Arguments(ReplayCommand().flags, words)).backend == BackendKind::kNccl;
  tune::CheckRequest(request);
  return request;
}

// Each process would launch trials of its own, which disturb each other.
void RefuseUnderLauncher() {
  const std::optional<LaunchedAs> launched = FindLauncher();
  if (!launched || (launched->ranks.value_or(1) == 1 && launched->rank == 0)) return;
  throw Error(
      "{} started this process as rank {}{}, but tune launches the ranks itself; start it once, "
      "from a batch script or a shell without the launcher's variables, and give the launcher as "
      "--launcher",
      launched->launcher, launched->rank,
      launched->ranks ? fmt::format(" of {}", *launched->ranks) : "");
}

ExitStatus RunTune(const Arguments& arguments) {
  RefuseUnderLauncher();
  const Output output = OutputFrom(arguments);
  FindTable(DocumentOf(Tuning()), output.table);
  const tune::Request request = RequestFrom(arguments);
  bool is_finding = false;
  tune::Tune(
      LoadRecordedTrace(arguments, arguments.operands()), request, [&](const Tuning& tuning) {
        WriteReport(output, {[&] { return DocumentOf(tuning); }, [&] { return ToJson(tuning); }});
        // A CI log should tell the outcome even though the report went to a file.
        if (output.path) {
          const Document document = DocumentOf(tuning);
          for (const Headline& headline : document.headlines) PrintMessage(headline.text);
        }
        is_finding = IsFinding(tuning);
      });
  return is_finding ? ExitStatus::kFinding : ExitStatus::kDone;
}

}  // namespace

Command TuneCommand() {
  return {
      .name = "tune",
      .operands = "TRACE...",
      .summary = "Find the settings or the NCCL under which a job's calls run fastest",
      .description =
          "Start it once, not under a launcher. It replays the trace with the environment as it "
          "stands and under each candidate, in interleaved rounds, drops the losers, and confirms "
          "a winner on fresh runs. Only settings that were shown to help are recommended. Without "
          "--try, the simulator chooses NCCL settings to try. An interrupted search resumes with "
          "the same command. The exit status is 1 if a later --nccl-library is slower than the "
          "first or fails, or if the search was interrupted.",
      .flags = Concat<FlagGroup>(
          {{SearchFlags(), SimulatorFlags(), TraceFlags()}, PassedFlags(), {OutputFlags()}}),
      .examples = {"commreplay tune traces/ddp-gloo --backend mpi --auto-shrink --launcher "
                   "'mpiexec -n 2' --max-ops 4 --threshold 50 --try "
                   "MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM=recursive_doubling"},
      .run = RunTune};
}

}  // namespace commreplay
