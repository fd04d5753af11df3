#include "tune/tuning.h"

#include <algorithm>
#include <array>
#include <utility>

#include "report/compare/significance.h"
#include "trace/base/text.h"
#include "tune/runs/command_line.h"

namespace commreplay::tune {
namespace {

constexpr int kFormatVersion = 1;

// In the order of Stage and of Standing.
constexpr std::array kStages = {kLibrariesStage, "race", "confirmation"};
constexpr std::array kOutcomes = {kHelpsOutcome,  "ahead",           "behind", "no gain",
                                  kSlowerOutcome, kUnsettledOutcome, "failed"};

void Store(const Settings& settings, google::protobuf::Map<std::string, std::string>& stored) {
  for (const auto& [name, value] : settings) stored[name] = Printable(value);
}

void Store(const Trial& trial, TuningTrial& stored) {
  stored.set_stage(kStages.at(static_cast<size_t>(trial.stage)));
  Store(trial.settings, *stored.mutable_settings());
  Store(trial.against, *stored.mutable_against());
  stored.set_outcome(kOutcomes.at(static_cast<size_t>(trial.standing)));
  stored.set_rounds(static_cast<int32_t>(trial.rounds));
  if (trial.pass_us) stored.set_total_time_us(*trial.pass_us);
  if (trial.against_pass_us) stored.set_against_total_time_us(*trial.against_pass_us);
  if (trial.gain) {
    stored.set_gain(trial.gain->estimate);
    stored.mutable_gain_range()->set_low(trial.gain->low);
    stored.mutable_gain_range()->set_high(trial.gain->high);
  }
  if (trial.failed_run) {
    stored.set_status(trial.failed_run->failure_status);
    stored.set_failure(trial.failed_run->failure);
  }
}

const char* StatusOf(Ending ending, bool was_interrupted) {
  if (ending == Ending::kBaselineFailed) return kTuningBaselineFailed;
  if (ending == Ending::kCutShort) return was_interrupted ? kTuningInterrupted : kTuningBudgetSpent;
  return ending == Ending::kSettled ? kTuningSettled : kTuningRoundLimit;
}

std::optional<Verdict> VerdictOnLibraries(const std::vector<Trial>& trials) {
  constexpr auto kWorstFirst = std::to_array<std::pair<Standing, Verdict>>({
      {Standing::kFailed, Verdict::kRegressed},
      {Standing::kSlower, Verdict::kRegressed},
      {Standing::kUnsettled, Verdict::kInconclusive},
      {Standing::kNoGain, Verdict::kUnchanged},
      {Standing::kHelps, Verdict::kImproved},
  });
  for (const auto& [standing, verdict] : kWorstFirst) {
    for (const Trial& trial : trials) {
      // One that passed its own test may still fail in a later heat.
      const bool is_library = trial.settings.size() == 1 && trial.settings.contains(kLibrary);
      const bool counts = trial.stage == Stage::kLibraries || (is_library && trial.failed_run);
      if (counts && trial.standing == standing) return verdict;
    }
  }
  return std::nullopt;
}

}  // namespace

Tuning TuningOf(const Findings& findings, const Rules& rules, bool was_interrupted) {
  Tuning tuning;
  tuning.set_report("tuning");
  tuning.set_format_version(kFormatVersion);
  tuning.set_status(StatusOf(findings.ending, was_interrupted));
  if (findings.baseline_failure) tuning.set_failure(findings.baseline_failure->failure);
  if (findings.recommended) {
    Store(findings.recommended->settings, *tuning.mutable_recommended());
    Store(*findings.recommended, *tuning.mutable_confirmation());
    for (const std::string& line : ExportLines(findings.recommended->settings)) {
      tuning.add_exports(Printable(line));
    }
  }
  if (const std::optional<Verdict> verdict = VerdictOnLibraries(findings.trials)) {
    tuning.set_verdict(std::string(Name(*verdict)));
  }
  for (const Trial& trial : findings.trials) Store(trial, *tuning.add_trials());
  tuning.set_threshold(rules.threshold);
  return tuning;
}

}  // namespace commreplay::tune
