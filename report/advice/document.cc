#include "report/advice/document.h"

#include <fmt/core.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/run/assumptions.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using Remedies = google::protobuf::RepeatedPtrField<results::Remedy>;

// Below this share of the step, communication is not worth a user's time.
constexpr double kNotableShare = 0.05;

std::string Words(const google::protobuf::RepeatedPtrField<std::string>& flags) {
  return Join(std::vector<std::string>(flags.begin(), flags.end()), " ");
}

const char* StepOrPass(const Advice& advice) { return advice.whole_pass() ? "pass" : "step"; }

// Only such a trace can say how much communication matters.
bool ShowsWork(const Advice& advice) {
  return advice.has_bound_by() && advice.has_floor_step_time_us();
}

Headline VerdictWithoutWork(const Advice& advice) {
  const std::string time = FormatMicroseconds(advice.step_time_us());
  const std::string finding = advice.has_floor_step_time_us()
                                  ? fmt::format(
                                        "A {} takes {}, but the trace shows only when calls ran, "
                                        "and not what ran between them.",
                                        StepOrPass(advice), time)
                                  : fmt::format(
                                        "The calls of a {} take {}. The trace holds no compute, so "
                                        "savings are shares of the communication alone.",
                                        StepOrPass(advice), time);
  return {Tone::kWarning,
          finding + " For advice on the whole step, record with PyTorch's profiler."};
}

Headline Verdict(const Advice& advice) {
  const double step_us = advice.step_time_us();
  if (!ShowsWork(advice)) return VerdictWithoutWork(advice);
  const double share = step_us > 0 ? 1 - advice.floor_step_time_us() / step_us : 0;
  std::string text = fmt::format("A {} takes {}, and would take {} with no communication at all.",
                                 StepOrPass(advice), FormatMicroseconds(step_us),
                                 FormatMicroseconds(advice.floor_step_time_us()));
  if (share >= kNotableShare) return {Tone::kPlain, text};
  text += " Communication is not your problem";
  // It may well have been where the job was recorded.
  const results::Assumptions& assumed = advice.assumptions();
  const double recorded_us =
      advice.whole_pass() ? assumed.recorded_total_time_us() : assumed.recorded_step_time_us();
  if (recorded_us > (1 + kNotableShare) * step_us) text += " on " + advice.environment().system();
  if (advice.bound_by() == "compute") text += ": the job is bound by compute";
  if (advice.bound_by() == "host") text += ": the job is bound by the host";
  if (advice.bound_by() == "straggler") text += ": the job waits for a straggler";
  return {Tone::kGood, text + "."};
}

// As much of the unchanged run as says what it assumed.
Result UnchangedRun(const Advice& advice) {
  Result run;
  if (advice.has_floor_step_time_us()) run.set_mode(std::string(Name(Mode::kPaced)));
  *run.mutable_assumptions() = advice.assumptions();
  run.set_total_time_us(advice.step_time_us());
  if (!advice.whole_pass()) run.set_step_time_us(advice.step_time_us());
  if (advice.has_step_time_range_us()) {
    *run.mutable_total_time_range_us() = advice.step_time_range_us();
    if (!advice.whole_pass()) *run.mutable_step_time_range_us() = advice.step_time_range_us();
  }
  return run;
}

std::vector<Headline> HeadlinesOf(const Advice& advice) {
  std::vector<Headline> headlines = {Verdict(advice)};
  int place = 0;
  for (const results::Remedy& change : advice.changes()) {
    headlines.push_back(
        {Tone::kPlain, fmt::format("{}. {}: {} saved. {} ({})", ++place, change.name(),
                                   FormatNumber(change.saved_share(), Unit::kShare),
                                   change.action(), Words(change.flags()))});
  }
  if (advice.changes().empty()) {
    headlines.push_back({Tone::kPlain, fmt::format("No change that was tried saves {:.0f}%.",
                                                   100 * kLeastSavedShare)});
  }
  for (const Headline& assumed : AssumptionHeadlines(UnchangedRun(advice))) {
    headlines.push_back(assumed);
  }
  return headlines;
}

Table TableOf(std::string name, std::string title, std::string caption, const Remedies& remedies,
              const Advice& advice) {
  Table table{.name = std::move(name),
              .title = std::move(title),
              .caption = std::move(caption),
              .columns = {{"name", "change"},
                          {"kind", "kind", Unit::kText, Column::kDataOnly},
                          {"step_time_us", StepOrPass(advice), Unit::kMicroseconds},
                          {"step_time_low_us", "low", Unit::kMicroseconds, Column::kIfRoom},
                          {"step_time_high_us", "high", Unit::kMicroseconds, Column::kIfRoom},
                          {"saved_us", "saves", Unit::kMicroseconds, Column::kIfRoom},
                          {"saved_share", "share", Unit::kShare},
                          {"flags", "flags"},
                          {"action", "action", Unit::kText, Column::kDataOnly}}};
  for (const results::Remedy& remedy : remedies) {
    const bool has_range = remedy.has_step_time_range_us();
    table.rows.push_back({remedy.name(), remedy.kind(), remedy.step_time_us(),
                          KnownIf(has_range, remedy.step_time_range_us().low()),
                          KnownIf(has_range, remedy.step_time_range_us().high()), remedy.saved_us(),
                          remedy.saved_share(), Words(remedy.flags()), remedy.action()});
  }
  return table;
}

Table UntriedTable(const Advice& advice) {
  Table table{.name = "untried",
              .title = "Changes that could not be tried",
              .columns = {{"kind", "change"}, {"flags", "flags"}, {"reason", "reason"}},
              .on_request = true};
  for (const results::Untried& untried : advice.untried()) {
    table.rows.push_back({untried.kind(), Words(untried.flags()), untried.reason()});
  }
  return table;
}

std::vector<Fact> FactsOf(const Advice& advice) {
  std::vector<std::string> kinds;
  for (const results::Untried& untried : advice.untried()) {
    if (kinds.empty() || kinds.back() != untried.kind()) kinds.push_back(untried.kind());
  }
  if (kinds.empty()) return {};
  return {{"Not tried", Join(kinds, ", ") + "; --table untried says why"}};
}

std::optional<Interval> RangeOf(const auto& figures) {
  if (!figures.has_step_time_range_us()) return std::nullopt;
  return Interval{figures.step_time_range_us().low(), figures.step_time_range_us().high()};
}

std::vector<Chart> ChartsOf(const Advice& advice) {
  if (advice.changes().empty()) return {};
  BarChart plot{.x = {StepOrPass(advice), Unit::kMicroseconds},
                .bars = {{"As it is", {advice.step_time_us()}, RangeOf(advice)}},
                .with_figures = true};
  for (const results::Remedy& change : advice.changes()) {
    plot.bars.push_back({change.name(), {change.step_time_us()}, RangeOf(change)});
  }
  if (ShowsWork(advice)) plot.bars.push_back({"No communication", {advice.floor_step_time_us()}});
  return {
      {fmt::format("The {} after each change", StepOrPass(advice)),
       "80% of real runs should fall on the line under a bar. The bars share most of that error.",
       std::move(plot)}};
}

}  // namespace

Document DocumentOf(const Advice& advice) {
  return {.title = fmt::format("Advice on {}: {}", advice.environment().system(),
                               Plural(advice.world_size(), "rank")),
          .headlines = HeadlinesOf(advice),
          .facts = FactsOf(advice),
          .charts = ChartsOf(advice),
          .tables = {TableOf("changes", "Changes",
                             "Each is tried alone, so savings do not add up. Give simulate --mode "
                             "paced the flags of one or of several.",
                             advice.changes(), advice),
                     TableOf("bounds", "Bounds", "What a faster machine would give, to compare.",
                             advice.bounds(), advice),
                     UntriedTable(advice)},
          .notes = NotesOf(advice.notes())};
}

}  // namespace commreplay
