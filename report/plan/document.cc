#include "report/plan/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "report/plan/settings.h"
#include "report/run/tabulate.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::Scenario;
using enum Unit;
using enum Column::Shown;

std::string FlagsOf(const Scenario& scenario) {
  return Join(std::vector<std::string>(scenario.flags().begin(), scenario.flags().end()), " ");
}

// "compute" or, where that is communication, the link that holds it back.
std::string_view LimitOf(const Scenario& scenario) {
  const bool is_link = !scenario.has_bound_by() || scenario.bound_by() == "network";
  return is_link ? scenario.limiting_link() : scenario.bound_by();
}

void AddFigures(RowWriter& row, const Scenario& of, const CapacityPlan& plan, bool has_sizes) {
  row.Add({"step_time_us", StepOrPass(plan), kMicroseconds},
          KnownIf(of.has_step_time_us(), of.step_time_us()));
  row.Add("step_time", kAlways, of.has_step_time_range_us(), of.step_time_range_us());
  row.Add({"exposed_us", "exposed", kMicroseconds}, KnownIf(of.has_exposed_us(), of.exposed_us()));
  row.Add({"scaling_efficiency", "scaling", kShare, has_sizes ? kAlways : kDataOnly},
          KnownIf(of.has_scaling_efficiency(), of.scaling_efficiency()));
  row.Add({"rank_steps_per_s", "", kNumber, kDataOnly},
          KnownIf(of.has_rank_steps_per_s(), of.rank_steps_per_s()));
  row.Add({"relative_throughput", "of best", kShare, kIfRoom},
          KnownIf(of.has_relative_throughput(), of.relative_throughput()));
  row.Add({"unshared_error", "", kShare, kDataOnly},
          KnownIf(of.has_unshared_error(), of.unshared_error()));
  row.Add({"batch_p50_us", "batch", kMicroseconds, kIfRoom},
          KnownIf(of.batches().has_latency_us(), of.batches().latency_us().p50()));
}

void AddWords(RowWriter& row, const Scenario& of) {
  row.Add({"limit", "limit"}, TextIf(!LimitOf(of).empty(), LimitOf(of)));
  row.Add({"verdict", "verdict"}, of.verdict());
  row.Add({"verdict_at_size", "", kText, kDataOnly},
          TextIf(of.has_verdict_at_size(), of.verdict_at_size()));
  row.Add({"bound_by", "", kText, kDataOnly}, TextIf(of.has_bound_by(), of.bound_by()));
  row.Add({"limiting_link", "", kText, kDataOnly},
          TextIf(of.has_limiting_link(), of.limiting_link()));
  row.Add({"failure", "", kText, kDataOnly}, TextIf(of.has_failure(), of.failure()));
  row.Add({"flags", "", kText, kDataOnly}, FlagsOf(of));
}

Table ScenariosTable(const CapacityPlan& plan, const std::vector<ScenarioSetting>& settings) {
  const bool has_sizes = HasSeveralSizes(plan);
  Table table{.name = "scenarios",
              .title = "Scenarios",
              .caption = fmt::format("80% of real runs should fall between low and high. Of best "
                                     "is throughput: ranks times {} a second.",
                                     plan.whole_pass() ? "passes" : "steps")};
  for (const Scenario& scenario : plan.scenarios()) {
    table.row_weights.push_back(scenario.rank_steps_per_s());
  }
  return Tabulate(std::move(table), plan.scenarios(), [&](RowWriter& row, const Scenario& of) {
    for (const ScenarioSetting& setting : settings) {
      Column column = setting.column;
      if (!setting.is_listed) column.shown = kDataOnly;
      row.Add(std::move(column), setting.of(of));
    }
    AddFigures(row, of, plan, has_sizes);
    AddWords(row, of);
  });
}

std::vector<Fact> FactsOf(const CapacityPlan& plan, const std::vector<ScenarioSetting>& settings) {
  if (!plan.has_best()) return {};
  const Scenario& best = plan.scenarios(plan.best());
  std::vector<Fact> facts = {{"Timing", plan.mode()},
                             {"In all", NameOf(best, settings, Naming::kWhatIsShared)},
                             {"Best", FlagsOf(best)}};
  if (plan.has_rank()) facts.push_back({"Figures of", fmt::format("rank {}", plan.rank())});
  std::erase_if(facts, [](const Fact& fact) { return fact.value.empty(); });
  return facts;
}

}  // namespace

std::vector<const Scenario*> RankedScenarios(const CapacityPlan& plan) {
  std::vector<const Scenario*> ranked;
  for (const Scenario& scenario : plan.scenarios()) {
    if (scenario.has_step_time_us()) ranked.push_back(&scenario);
  }
  std::ranges::stable_sort(ranked, std::greater(), &Scenario::rank_steps_per_s);
  return ranked;
}

bool HasSeveralSizes(const CapacityPlan& plan) {
  const std::vector<const Scenario*> ranked = RankedScenarios(plan);
  return std::ranges::adjacent_find(ranked, std::not_equal_to(), &Scenario::ranks) != ranked.end();
}

Document DocumentOf(const CapacityPlan& plan) {
  const std::vector<ScenarioSetting> settings = SettingsOf(plan);
  std::string title = "Plan: " + Plural(plan.scenarios_size(), "scenario");
  if (plan.has_label()) title += fmt::format(" ({})", plan.label());
  return {.title = std::move(title),
          .headlines = PlanHeadlines(plan),
          .facts = FactsOf(plan, settings),
          .charts = PlanCharts(plan),
          .tables = {ScenariosTable(plan, settings)},
          .notes = NotesOf(plan.notes())};
}

}  // namespace commreplay
