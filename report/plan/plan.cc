#include "report/plan/plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "report/plan/settings.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using results::Scenario;

constexpr int kPlanFormatVersion = 1;

// No smaller lead counts, however much of their error two scenarios share.
constexpr double kLeastLead = 0.01;

// A step of no time would have no throughput and no logarithm.
constexpr double kShortestStepUs = 1e-3;

// A step, and how far the error of its prices may move it, as natural logarithms of factors.
struct Estimate {
  double step_us = 0;
  double down = 0;
  double up = 0;
};

double LogRatio(double longer_us, double shorter_us) {
  return std::max(
      0.0, std::log(std::max(longer_us, kShortestStepUs) / std::max(shorter_us, kShortestStepUs)));
}

double ThroughputOf(const Scenario& scenario, double step_us) {
  return scenario.ranks() * 1e6 / std::max(step_us, kShortestStepUs);
}

// With unseen waits there are two readings, and each end of the range belongs to one of them.
Estimate EstimateOf(const Scenario& scenario, bool whole_pass, bool with_unseen_waits) {
  const results::Assumptions& assumed = scenario.assumptions();
  const results::Range& range = scenario.step_time_range_us();
  const double step_us = scenario.step_time_us();
  const double up = LogRatio(range.high(), step_us);
  if (!assumed.has_total_time_without_waiting_us()) {
    return {step_us, LogRatio(step_us, range.low()), up};
  }
  if (with_unseen_waits) return {step_us, up, up};
  const double other_us =
      whole_pass ? assumed.total_time_without_waiting_us() : assumed.step_time_without_waiting_us();
  const double down = LogRatio(other_us, range.low());
  return {other_us, down, down};
}

// How much of its lead the best may lose. Errors of their own may slow it and speed up the other;
// one that they share moves both the same way, and counts only where it moves one further.
double UnsharedError(const Estimate& best, const Estimate& other, double shared) {
  const double apart = std::hypot(best.up, other.down);
  const double together = std::max({0.0, best.up - other.up, other.down - best.down});
  return std::expm1(std::sqrt((1 - shared) * apart * apart + shared * together * together));
}

struct Judgement {
  const char* verdict = kVerdictBest;
  std::optional<double> unshared_error;
};

Judgement Judge(const CapacityPlan& plan, int best, int other, const SharedError& shared_error) {
  if (best == other) return {};
  const double shared = shared_error(best, other);
  Judgement judgement{kVerdictSlower};
  for (const bool with_unseen_waits : {false, true}) {
    const Estimate first = EstimateOf(plan.scenarios(best), plan.whole_pass(), with_unseen_waits);
    const Estimate second = EstimateOf(plan.scenarios(other), plan.whole_pass(), with_unseen_waits);
    const double error = std::max(UnsharedError(first, second, shared), kLeastLead);
    const double lead = ThroughputOf(plan.scenarios(best), first.step_us) /
                        ThroughputOf(plan.scenarios(other), second.step_us);
    if (lead <= 1 + error) judgement.verdict = kVerdictTooClose;
    judgement.unshared_error = error;
  }
  return judgement;
}

void StoreFigures(const ScenarioOutcome& outcome, bool whole_pass, Scenario& scenario) {
  const auto& [result, limiting_link] = outcome;
  scenario.set_step_time_us(whole_pass ? result.total_time_us() : result.step_time_us());
  *scenario.mutable_step_time_range_us() =
      whole_pass ? result.total_time_range_us() : result.step_time_range_us();
  if (!LacksCompute(result) &&
      (whole_pass ? result.has_breakdown() : result.has_step_breakdown())) {
    scenario.set_exposed_us(
        (whole_pass ? result.breakdown() : result.step_breakdown()).exposed_us());
  }
  scenario.set_rank_steps_per_s(ThroughputOf(scenario, scenario.step_time_us()));
  if (result.has_critical_path()) scenario.set_bound_by(result.critical_path().bound_by());
  if (!limiting_link.empty()) scenario.set_limiting_link(limiting_link);
  if (result.has_batches()) *scenario.mutable_batches() = result.batches();
  if (result.has_assumptions()) *scenario.mutable_assumptions() = result.assumptions();
}

void StoreNamesAndScaling(CapacityPlan& plan) {
  const std::vector<ScenarioSetting> settings = SettingsOf(plan);
  std::map<std::string, std::vector<Scenario*>> by_other_settings;
  for (Scenario& scenario : *plan.mutable_scenarios()) {
    const std::string name = NameOf(scenario, settings, Naming::kWhatIsListed);
    scenario.set_name(name.empty() ? scenario.system() : name);
    if (!scenario.has_step_time_us()) continue;
    by_other_settings[NameOf(scenario, settings, Naming::kWhatIsListedButRanks)].push_back(
        &scenario);
  }
  for (const auto& [name, sizes] : by_other_settings) {
    const double smallest_us = std::ranges::min(sizes, {}, &Scenario::ranks)->step_time_us();
    for (Scenario* scenario : sizes) {
      if (scenario->step_time_us() <= 0) continue;
      scenario->set_scaling_efficiency(smallest_us / scenario->step_time_us());
    }
  }
}

// Of equals the first is best, so that a list that starts with the cheapest names the cheapest.
void StoreVerdicts(const SharedError& shared_error, CapacityPlan& plan) {
  std::vector<int> ranked;
  for (int index = 0; index < plan.scenarios_size(); ++index) {
    if (plan.scenarios(index).has_step_time_us()) ranked.push_back(index);
  }
  std::ranges::stable_sort(ranked, {},
                           [&](int index) { return -plan.scenarios(index).rank_steps_per_s(); });
  plan.set_best(ranked.front());
  std::map<int32_t, int> best_by_ranks;
  for (const int index : ranked) {
    Scenario& scenario = *plan.mutable_scenarios(index);
    scenario.set_relative_throughput(scenario.rank_steps_per_s() /
                                     plan.scenarios(plan.best()).rank_steps_per_s());
    const auto [verdict, unshared_error] = Judge(plan, plan.best(), index, shared_error);
    scenario.set_verdict(verdict);
    if (unshared_error) scenario.set_unshared_error(*unshared_error);
    const int best_at_size = best_by_ranks.try_emplace(scenario.ranks(), index).first->second;
    scenario.set_verdict_at_size(Judge(plan, best_at_size, index, shared_error).verdict);
  }
}

// A note that many scenarios have is counted as in the one that has it most.
void StoreAllNotes(const std::vector<ScenarioRun>& runs, const Notes& notes, CapacityPlan& plan) {
  StoredNotes& stored = *plan.mutable_notes();
  StoreNotes(notes, stored);
  std::map<std::string_view, results::Note*> by_text;
  for (const ScenarioRun& run : runs) {
    if (!run.outcome) continue;
    for (const results::Note& note : run.outcome->result.notes()) {
      results::Note*& known = by_text[note.text()];
      if (known == nullptr) known = stored.Add();
      if (note.count() >= known->count()) *known = note;
    }
  }
}

}  // namespace

ScenarioOutcome OutcomeOf(Result result) {
  std::map<std::string, double> time_us_by_link;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) {
      if (cell.has_limiting_link())
        time_us_by_link[cell.limiting_link()] += cell.time_per_rank_us();
    }
  }
  result.clear_collectives();
  result.clear_blocks();
  result.clear_stragglers();
  result.clear_traffic();
  result.clear_environment();
  result.clear_breakdown_by_rank();
  result.clear_breakdown_by_step();
  result.clear_call_sites();
  result.clear_step_timeline();
  // A cleared message keeps its memory, and a copy does not.
  ScenarioOutcome outcome{result};
  const auto main =
      std::ranges::max_element(time_us_by_link, {}, [](const auto& link) { return link.second; });
  if (main != time_us_by_link.end()) outcome.limiting_link = main->first;
  return outcome;
}

CapacityPlan PlanOf(const std::vector<ScenarioRun>& runs, const SharedError& shared_error,
                    const Notes& notes) {
  const auto first =
      std::ranges::find_if(runs, [](const ScenarioRun& run) { return run.outcome.has_value(); });
  if (first == runs.end()) {
    throw Error("{}{}", runs.size() > 1 ? "no scenario can run; in the first, " : "",
                runs.at(0).failure);
  }
  CapacityPlan plan;
  plan.set_report("plan");
  plan.set_format_version(kPlanFormatVersion);
  plan.set_mode(first->outcome->result.mode());
  if (first->outcome->result.has_rank()) plan.set_rank(first->outcome->result.rank());
  plan.set_whole_pass(std::ranges::any_of(runs, [](const ScenarioRun& run) {
    return run.outcome && !run.outcome->result.has_step_time_us();
  }));
  for (const ScenarioRun& run : runs) {
    Scenario& scenario = *plan.add_scenarios() = run.setup;
    if (run.outcome) {
      StoreFigures(*run.outcome, plan.whole_pass(), scenario);
    } else {
      scenario.set_verdict(kVerdictFailed);
      scenario.set_failure(Printable(run.failure));
    }
  }
  StoreNamesAndScaling(plan);
  StoreVerdicts(shared_error, plan);
  StoreAllNotes(runs, notes, plan);
  return plan;
}

}  // namespace commreplay
