#include "report/tuning/document.h"

#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "report/compare/significance.h"
#include "report/result.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using StoredSettings = google::protobuf::Map<std::string, std::string>;

std::map<std::string, std::string> InOrder(const StoredSettings& settings) {
  return {settings.begin(), settings.end()};
}

std::string NameOf(const StoredSettings& settings) { return NameOfSettings(InOrder(settings)); }

std::string Share(double share) { return FormatNumber(share, Unit::kShare); }

// "saves 12.0% of a pass (9.1% to 14.8%): 3.43 ms, against 3.90 ms".
std::string EffectOf(const TuningTrial& trial) {
  const bool saves = trial.gain() >= 0;
  const results::Range& range = trial.gain_range();
  return fmt::format(
      "{} {} {} a pass ({} to {}): {}, against {}", saves ? "saves" : "adds",
      Share(std::abs(trial.gain())), saves ? "of" : "to",
      Share(saves ? range.low() : -range.high()), Share(saves ? range.high() : -range.low()),
      FormatMicroseconds(trial.total_time_us()), FormatMicroseconds(trial.against_total_time_us()));
}

Headline LibraryHeadline(const TuningTrial& trial) {
  const std::string library = trial.settings().begin()->second;
  if (trial.has_status()) return {Tone::kBad, fmt::format("Regressed: {} failed.", library)};
  if (!trial.has_gain()) {
    return {Tone::kWarning, fmt::format("Inconclusive: {} ran too few times.", library)};
  }
  const auto headline = [&](Tone tone, std::string_view verdict) {
    return Headline{
        tone, fmt::format("{}: {} {} with the first library.", verdict, library, EffectOf(trial))};
  };
  if (trial.outcome() == kSlowerOutcome) return headline(Tone::kBad, "Regressed");
  if (trial.outcome() == kHelpsOutcome) return headline(Tone::kGood, "Improved");
  if (trial.outcome() == kUnsettledOutcome) return headline(Tone::kWarning, "Inconclusive");
  return headline(Tone::kGood, "Unchanged");
}

Headline Recommendation(const Tuning& tuning) {
  if (tuning.recommended().empty()) {
    const bool broke_off =
        tuning.status() == kTuningInterrupted || tuning.status() == kTuningBaselineFailed;
    return {Tone::kPlain,
            fmt::format("{}: no candidate was shown to save {} of a pass.",
                        broke_off ? "No answer yet" : "Change nothing", Share(tuning.threshold())),
            true};
  }
  return {Tone::kGood, fmt::format("{} {}. That was confirmed on {} of fresh runs.",
                                   NameOf(tuning.recommended()), EffectOf(tuning.confirmation()),
                                   Plural(tuning.confirmation().rounds(), "round"))};
}

std::vector<Headline> HeadlinesOf(const Tuning& tuning) {
  std::vector<Headline> headlines;
  for (const TuningTrial& trial : tuning.trials()) {
    if (trial.stage() == kLibrariesStage) headlines.push_back(LibraryHeadline(trial));
  }
  headlines.push_back(Recommendation(tuning));
  const auto warn = [&](const char* status, const std::string& text) {
    if (tuning.status() == status) headlines.push_back({Tone::kWarning, text});
  };
  warn(kTuningRoundLimit, "Some candidates stayed too close to call. --budget gives them longer.");
  warn(kTuningBudgetSpent,
       "The budget did not settle every candidate. The same command with a larger one resumes.");
  warn(kTuningInterrupted, "The search was interrupted. The same command resumes it.");
  warn(kTuningBaselineFailed,
       fmt::format("The baseline failed, so the search stopped; the same command resumes it: {}",
                   tuning.failure()));
  for (const TuningTrial& trial : tuning.trials()) {
    if (!trial.has_status()) continue;
    headlines.push_back({Tone::kWarning, fmt::format("{} is out ({}): {}", NameOf(trial.settings()),
                                                     trial.status(), trial.failure())});
  }
  return headlines;
}

Table TrialsTable(const Tuning& tuning) {
  Table table{.name = "trials",
              .title = "Trials",
              .caption =
                  "The gain is the share of a pass that is saved. A race only chooses what "
                  "to confirm.",
              .columns = {{"stage", "stage"},
                          {"names", "setting"},
                          {"values", "value"},
                          {"against", "on top of"},
                          {"outcome", "outcome"},
                          {"gain", "gain", Unit::kChange},
                          {"gain_low", "low", Unit::kChange},
                          {"gain_high", "high", Unit::kChange},
                          {"rounds", "rounds", Unit::kCount, Column::kIfRoom},
                          {"total_time_us", "pass", Unit::kMicroseconds, Column::kIfRoom},
                          {"against_total_time_us", "", Unit::kMicroseconds, Column::kDataOnly},
                          {"status", "", Unit::kText, Column::kDataOnly},
                          {"failure", "", Unit::kText, Column::kDataOnly}}};
  for (const TuningTrial& trial : tuning.trials()) {
    // Values have their own column, since a long name is cut at its end.
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (const auto& [name, value] : InOrder(trial.settings())) {
      if (trial.against().contains(name)) continue;
      names.push_back(name);
      values.push_back(value);
    }
    table.rows.push_back(
        {trial.stage(), Join(names, " "), Join(values, " "), NameOf(trial.against()),
         trial.outcome(), KnownIf(trial.has_gain(), trial.gain()),
         KnownIf(trial.has_gain(), trial.gain_range().low()),
         KnownIf(trial.has_gain(), trial.gain_range().high()), static_cast<double>(trial.rounds()),
         KnownIf(trial.has_total_time_us(), trial.total_time_us()),
         KnownIf(trial.has_total_time_us(), trial.against_total_time_us()), trial.status(),
         trial.failure()});
  }
  return table;
}

// Without a heading it is a list, whose lines stay whole.
Table ExportsTable(const Tuning& tuning) {
  Table table{.name = "exports", .title = "For the job's script", .columns = {{"line", ""}}};
  for (const std::string& line : tuning.exports()) table.rows.push_back({line});
  return table;
}

Chart GainsChart(const Tuning& tuning) {
  RangeChart plot{.x = {"gain", Unit::kChange}, .guides = {0, tuning.threshold()}};
  for (const TuningTrial& trial : tuning.trials()) {
    if (!trial.has_gain() || !trial.against().empty()) continue;
    plot.ranges.push_back({.label = fmt::format("{} ({})", NameOf(trial.settings()), trial.stage()),
                           .mark = trial.gain(),
                           .box = {trial.gain_range().low(), trial.gain_range().high()}});
  }
  return {"Gains over the baseline", "The lines mark no gain, and the least that counts.", plot};
}

}  // namespace

std::string NameOfSettings(const std::map<std::string, std::string>& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) words.push_back(name + '=' + value);
  return words.empty() ? "baseline" : Printable(Join(words, " "));
}

bool IsFinding(const Tuning& tuning) {
  return tuning.verdict() == Name(Verdict::kRegressed) || tuning.status() == kTuningInterrupted ||
         tuning.status() == kTuningBaselineFailed;
}

Document DocumentOf(const Tuning& tuning) {
  Document document{
      .title = fmt::format("Tuning: {}, {}", Plural(tuning.world_size(), "rank"), tuning.mode()),
      .headlines = HeadlinesOf(tuning),
      .facts = {{"Runs", fmt::format("{}, in {}", FormatCount(tuning.runs()),
                                     FormatMicroseconds(1e6 * tuning.wall_seconds()))}},
      .tables = {ExportsTable(tuning), TrialsTable(tuning)},
      .notes = NotesOf(tuning.notes()),
      .default_table = "trials"};
  if (tuning.has_runs_folder()) document.facts.push_back({"Kept in", tuning.runs_folder()});
  if (const Chart chart = GainsChart(tuning); SaysSomething(chart)) {
    document.charts.push_back(chart);
  }
  return document;
}

}  // namespace commreplay
