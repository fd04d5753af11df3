#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/plan/document.h"
#include "report/run/assumptions.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::Scenario;
using Scenarios = std::vector<const Scenario*>;

// "a; b; c and 4 more", since names hold commas.
std::string Listed(const Scenarios& scenarios) {
  constexpr size_t kMostListed = 3;
  std::vector<std::string> names;
  for (const Scenario* scenario : scenarios) {
    if (names.size() < kMostListed) names.push_back(scenario->name());
  }
  const size_t others = scenarios.size() - names.size();
  return Join(names, "; ") + (others > 0 ? fmt::format("; and {} more", others) : "");
}

Scenarios WithVerdict(Scenarios scenarios, std::string_view verdict) {
  std::erase_if(scenarios, [&](const Scenario* of) { return of->verdict() != verdict; });
  return scenarios;
}

std::string Lead(const CapacityPlan& plan, const Scenarios& ranked) {
  const Scenario& best = *ranked.front();
  const char* merit = HasSeveralSizes(plan) ? "The best, by throughput," : "The best";
  if (ranked.size() == 1) merit = "The only result";
  std::string text =
      fmt::format("{} is {}: a {} takes {} ({})", merit, best.name(), StepOrPass(plan),
                  FormatMicroseconds(best.step_time_us()), Describe(best.step_time_range_us()));
  if (best.ranks() > std::ranges::min(ranked, {}, &Scenario::ranks)->ranks()) {
    text += ", at a scaling efficiency of " + FormatNumber(best.scaling_efficiency(), Unit::kShare);
  }
  return text + ".";
}

std::string Bottleneck(const Scenario& best) {
  std::string text;
  if (best.bound_by() == "straggler") {
    text = "It is bound by waiting for slow ranks. ";
  } else if (best.has_bound_by()) {
    const bool takes_article = best.bound_by() == "host" || best.bound_by() == "network";
    text = fmt::format("It is bound by {}{}. ", takes_article ? "the " : "", best.bound_by());
  }
  if (best.has_exposed_us() && best.step_time_us() > 0) {
    text += fmt::format("{} of the time is exposed communication. ",
                        FormatNumber(best.exposed_us() / best.step_time_us(), Unit::kShare));
  }
  if (best.has_limiting_link()) text += fmt::format("Its calls' limit: {}.", best.limiting_link());
  return std::string(Trim(text));
}

std::string Margin(const Scenarios& ranked) {
  const Scenarios slower = WithVerdict(ranked, kVerdictSlower);
  if (slower.empty()) return {};
  const Scenario& nearest = *slower.front();
  const std::string beaten =
      slower.size() + 1 == ranked.size()
          ? "every other"
          : fmt::format("{} of the {} others", slower.size(), ranked.size() - 1);
  return fmt::format(
      "It beats {}. Its lead over {} is {}, against an error of {} that they do not share.", beaten,
      nearest.name(), FormatNumber(1 / nearest.relative_throughput() - 1, Unit::kShare),
      FormatNumber(nearest.unshared_error(), Unit::kShare));
}

std::string Ties(const Scenarios& ranked) {
  const Scenarios close = WithVerdict(ranked, kVerdictTooClose);
  return close.empty() ? "" : fmt::format("Too close to tell from it: {}.", Listed(close));
}

// More ranks nearly always give more throughput, so each size also gets a verdict of its own.
void AddSizes(const CapacityPlan& plan, const Scenarios& ranked, std::vector<Headline>& headlines) {
  constexpr size_t kMostSizes = 6;
  std::map<int32_t, Scenarios> by_ranks;
  for (const Scenario* scenario : ranked) by_ranks[scenario->ranks()].push_back(scenario);
  if (by_ranks.size() < 2 || by_ranks.size() > kMostSizes) return;
  for (const auto& [ranks, scenarios] : by_ranks) {
    if (scenarios.size() < 2 || scenarios.front() == ranked.front()) continue;
    const auto close = std::ranges::count(scenarios, kVerdictTooClose, &Scenario::verdict_at_size);
    headlines.push_back(
        {Tone::kPlain,
         fmt::format(
             "Among those of {}, the best is {}: {} a {}, with {} too close to tell from it.",
             Plural(ranks, "rank"), scenarios.front()->name(),
             FormatMicroseconds(scenarios.front()->step_time_us()), StepOrPass(plan),
             close == 0 ? "none" : Plural(close, "other"))});
  }
}

void AddFailures(const CapacityPlan& plan, std::vector<Headline>& headlines) {
  std::map<std::string_view, Scenarios> by_failure;
  for (const Scenario& scenario : plan.scenarios()) {
    if (scenario.has_failure()) by_failure[scenario.failure()].push_back(&scenario);
  }
  for (const auto& [failure, failed] : by_failure) {
    headlines.push_back(
        {Tone::kWarning, fmt::format("Could not run {}: {}", Listed(failed), failure)});
  }
}

// As much of a scenario's run as says what it assumed.
Result RunOf(const CapacityPlan& plan, const Scenario& scenario) {
  Result run;
  run.set_mode(plan.mode());
  if (plan.has_rank()) run.set_rank(plan.rank());
  *run.mutable_assumptions() = scenario.assumptions();
  run.set_total_time_us(scenario.step_time_us());
  if (!plan.whole_pass()) run.set_step_time_us(scenario.step_time_us());
  return run;
}

}  // namespace

std::vector<Headline> PlanHeadlines(const CapacityPlan& plan) {
  const Scenarios ranked = RankedScenarios(plan);
  if (ranked.empty()) return {};
  const bool is_clear = ranked.size() > 1 && WithVerdict(ranked, kVerdictTooClose).empty();
  std::vector<Headline> headlines = {
      {is_clear ? Tone::kGood : Tone::kPlain, Lead(plan, ranked), /*leads=*/true},
      {Tone::kPlain, Bottleneck(*ranked.front()), /*leads=*/true},
      {Tone::kPlain, Margin(ranked), /*leads=*/true},
      {Tone::kPlain, Ties(ranked), /*leads=*/true}};
  std::erase_if(headlines, [](const Headline& headline) { return headline.text.empty(); });
  AddSizes(plan, ranked, headlines);
  AddFailures(plan, headlines);
  const Notes notes = NotesOf(plan.notes());
  for (const NoteId id : {NoteId::kEachScenarioRecordedOnItself, NoteId::kPlanLeavesOutWork}) {
    if (const Note* note = notes.Find(id)) headlines.push_back({Tone::kWarning, note->text});
  }
  for (const Headline& assumed : AssumptionHeadlines(RunOf(plan, *ranked.front()))) {
    headlines.push_back(assumed);
  }
  return headlines;
}

}  // namespace commreplay
