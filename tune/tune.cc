#include "tune/tune.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "record/job/environment.h"
#include "report/per_job_variables.h"
#include "sim/nccl/version.h"
#include "sim/recorded_job.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/ctrace/ctrace.h"
#include "tune/proposals.h"
#include "tune/runs/runner.h"
#include "tune/size_table.h"
#include "tune/tuning.h"

namespace commreplay::tune {
namespace {

namespace fs = std::filesystem;

// It shows that the job runs at all and what it runs on, and warms the caches. No test uses it.
constexpr const char* kFirstRun = "first";

// By default a run counts as hung after so many times the first run, and so much more.
constexpr double kHangFactor = 10;
constexpr double kHangMarginSeconds = 30;

constexpr NcclRelease kOldestNcclForTuner{22, 0};

// Variables that start like this change a baseline, whether or not they are tried.
constexpr auto kSteeringPrefixes = std::to_array<std::string_view>(
    {"NCCL_", "RCCL_", "MPIR_CVAR_", "MPICH_", "OMPI_MCA_", "UCX_", "FI_", "OFI_", "LD_PRELOAD",
     "LD_LIBRARY_PATH", "COMMREPLAY_TUNER_"});

std::set<std::string> NamesIn(const std::vector<Option>& options) {
  std::set<std::string> names;
  for (const Option& option : options) {
    for (const auto& setting : option.settings) names.insert(setting.first);
  }
  return names;
}

// A file that is replaced under the same name is another.
std::string StampOf(const std::string& path) {
  std::error_code absent;
  const auto changed = fs::last_write_time(path, absent).time_since_epoch().count();
  return absent ? path : fmt::format("{} {} {}", path, fs::file_size(path, absent), changed);
}

// The rules are left out: they decide which runs are made, and not what a run measures.
Identity IdentityOf(const Request& request, std::string_view ctrace) {
  Identity identity = {{"trace", fmt::format("{} bytes, {:08x}", ctrace.size(), HashOf(ctrace))},
                       {"commreplay", StampOf(OwnProgram())},
                       {"launcher", Join(request.launcher, " ")},
                       {"replay", Join(request.replay_flags, " ")}};
  for (const Option& option : request.tried_values) {
    identity["try"] += NameOfSettings(option.settings) + ' ';
  }
  for (const std::string& library : request.libraries) {
    identity["libraries"] += StampOf(library) + ' ';
  }
  const std::set<std::string> tried = NamesIn(request.tried_values);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string name(assignment.substr(0, assignment.find('=')));
    const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
    const bool steers = std::ranges::any_of(kSteeringPrefixes, starts) && !IsPerJobVariable(name);
    if (steers || tried.contains(name)) {
      identity["variable " + name] =
          assignment.substr(std::min(name.size() + 1, assignment.size()));
    }
  }
  return identity;
}

ReplayRecipe RecipeOf(const Request& request) {
  ReplayRecipe recipe{request.launcher, OwnProgram(), request.replay_flags};
  if (!request.libraries.empty()) recipe.library = request.libraries.front();
  for (const std::string& name : NamesIn(request.tried_values)) {
    recipe.flags.push_back("--show-env=" + name);
  }
  return recipe;
}

Measurement RunFirst(Runner& runner, const Request& request, const RunFolder& folder) {
  runner.LimitRunsTo(request.run_timeout_seconds);
  const std::optional<Measurement> run = runner.Run(
      {.key = kFirstRun, .validate = true, .seconds_left = request.rules.budget_seconds});
  if (!run && Supervisor::WasInterrupted()) throw Finding("interrupted in the first run");
  if (!run) throw Error("--budget ended before the first run did; a search needs dozens of runs");
  if (run->failed()) {
    const std::string message =
        fmt::format("the baseline does not run, so nothing was tried; its output is in {}",
                    folder.LogPath(kFirstRun));
    if (run->failure_status == kStatusFailed) throw Error("{}", message);
    throw Finding("{}", message);
  }
  runner.LimitRunsTo(
      request.run_timeout_seconds.value_or(kHangFactor * run->wall_seconds + kHangMarginSeconds));
  return *run;
}

std::optional<std::string> TunerPluginFor(const Result& baseline, Notes& notes) {
  const auto& versions = baseline.environment().versions();
  if (!versions.contains("nccl")) return std::nullopt;
  try {
    if (ParseNcclRelease(versions.at("nccl")) < kOldestNcclForTuner) {
      throw Error("it needs NCCL {}", Name(kOldestNcclForTuner));
    }
    return record::FindOwnLibrary(kTunerPluginFile);
  } catch (const Error& error) {
    notes.Add(NoteId::kTunerUnavailable,
              fmt::format("No table by size was tried for the tuner plugin: {}.", error.what()));
    return std::nullopt;
  }
}

SearchSpace SpaceOf(const Trace& trace, const Request& request, const Result& baseline,
                    Notes& notes) {
  SearchSpace space{.options = request.tried_values};
  if (request.libraries.size() > 1) {
    space.libraries.assign(request.libraries.begin() + 1, request.libraries.end());
    if (space.options.empty()) return space;
  }
  const double threshold = request.rules.threshold;
  const std::optional<std::string> plugin = TunerPluginFor(baseline, notes);
  if (space.options.empty()) {
    const System system =
        SystemOfRun(baseline, request.system, ExamineJob(trace, Mode::kChained, {}, {}).system);
    WhatIfs what_ifs = request.what_ifs;
    if (baseline.world_size() != trace.world_size) what_ifs.ranks = baseline.world_size();
    space.options = ProposeOptions(trace, what_ifs, system, threshold, plugin, notes);
  }
  const Settings standing(baseline.environment().settings().begin(),
                          baseline.environment().settings().end());
  std::erase_if(space.options, [&](const Option& option) {
    if (!std::ranges::includes(standing, option.settings)) return false;
    notes.Add(NoteId::kValueAlreadySet,
              fmt::format("{} is the baseline's own value.", NameOfSettings(option.settings)));
    return true;
  });
  if (!plugin) return space;
  space.derive = [path = *plugin, threshold](const Heat& race) -> std::optional<Option> {
    const std::vector<SizeRow> rows = BestBySize(race, threshold);
    return rows.empty() ? std::nullopt : std::optional(TunerOption(path, rows));
  };
  return space;
}

Tuning SearchIn(RunFolder& folder, const Trace& trace, const Request& request) {
  Runner runner(RecipeOf(request), folder, request.print);
  const Measurement first = RunFirst(runner, request, folder);
  const Result baseline = runner.ResultOf(kFirstRun);
  Notes notes = NotesOf(baseline);
  const SearchSpace space = SpaceOf(trace, request, baseline, notes);
  request.print(fmt::format(
      "a run takes {:.2g} s; trying {}, with the runs in {}", first.wall_seconds,
      Plural(std::ssize(space.options) + std::ssize(space.libraries), "candidate"), folder.path()));

  Rules rules = request.rules;
  if (rules.budget_seconds) *rules.budget_seconds -= first.wall_seconds;
  const Findings findings =
      Search(space, rules, [&](const RunOrder& order) { return runner.Run(order); });

  Tuning tuning = TuningOf(findings, rules, Supervisor::WasInterrupted());
  tuning.set_runs(runner.runs());
  tuning.set_wall_seconds(runner.wall_seconds());
  tuning.set_world_size(baseline.world_size());
  tuning.set_mode(baseline.mode());
  *tuning.mutable_environment() = baseline.environment();
  notes.Add(NoteId::kRunsResumed,
            fmt::format("Runs were taken from an earlier start of this search, which began at {}.",
                        baseline.environment().started_at()),
            runner.resumed_runs());
  StoreNotes(notes, *tuning.mutable_notes());
  return tuning;
}

}  // namespace

void CheckRequest(const Request& request) {
  if (!request.uses_nccl && request.tried_values.empty()) {
    throw Error(
        "--backend mpi needs --try, such as --try "
        "MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM=recursive_doubling,reduce_scatter_allgather");
  }
  if (request.system && (!request.tried_values.empty() || request.libraries.size() > 1)) {
    throw Error("--system only chooses what to try, which --try or several libraries already say");
  }
  for (const std::string& library : request.libraries) {
    if (Contains(library, "/") && !fs::is_regular_file(library)) {
      throw Error("{}: there is no such library on this host; check --nccl-library", library);
    }
  }
}

void Tune(const Trace& trace, const Request& request,
          const std::function<void(const Tuning&)>& report) {
  record::LeaveBundlesLibraryPath();
  // Read once for all runs, which then start sooner.
  const std::string ctrace = EncodeCtrace(trace);
  const Identity identity = IdentityOf(request, ctrace);
  std::string path;
  bool is_kept = true;
  {
    RunFolder folder(request.folder.value_or(DefaultFolderOf(identity)), identity);
    path = folder.path();
    WriteFile(folder.TracePath(), ctrace);
    Tuning tuning = SearchIn(folder, trace, request);
    const bool is_over = tuning.status() == kTuningSettled || tuning.status() == kTuningRoundLimit;
    is_kept = request.folder || !is_over;
    if (is_kept) tuning.set_runs_folder(Printable(path));
    report(tuning);
  }
  std::error_code stays;
  if (!is_kept) fs::remove_all(path, stays);
}

}  // namespace commreplay::tune
