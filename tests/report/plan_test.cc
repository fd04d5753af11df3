#include "report/plan/plan.h"

#include <string>
#include <vector>

#include "report/plan/document.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

// Its range reaches from a step over `factor` to a step times it.
ScenarioRun Ran(const std::string& system, int32_t ranks, double step_us, double factor = 1.2) {
  ScenarioRun run;
  run.setup.set_system(system);
  run.setup.set_ranks(ranks);
  for (const std::string& word : Words{"--system", system, "--ranks", std::to_string(ranks)}) {
    run.setup.add_flags(word);
  }
  Result& result = run.outcome.emplace().result;
  result.set_step_time_us(step_us);
  result.mutable_step_time_range_us()->set_low(step_us / factor);
  result.mutable_step_time_range_us()->set_high(step_us * factor);
  return run;
}

CapacityPlan Planned(const std::vector<ScenarioRun>& runs, double shared) {
  return PlanOf(runs, [&](size_t /*a*/, size_t /*b*/) { return shared; }, {});
}

Words VerdictsOf(const CapacityPlan& plan) {
  Words verdicts;
  for (const results::Scenario& scenario : plan.scenarios()) verdicts.push_back(scenario.verdict());
  return verdicts;
}

TEST(CapacityPlan, OnlyTheErrorThatIsNotSharedCounts) {
  const std::vector runs = {Ran("a", 8, 110), Ran("b", 8, 100), Ran("c", 8, 140)};
  const CapacityPlan apart = Planned(runs, 0);
  EXPECT_EQ(VerdictsOf(apart), (Words{"too close", "best", "slower"}));
  EXPECT_NEAR(apart.scenarios(0).unshared_error(), 0.294, 0.001);  // 1.2 to the root of 2.
  EXPECT_EQ(VerdictsOf(Planned(runs, 1)), (Words{"slower", "best", "slower"}));
}

TEST(CapacityPlan, ASharedErrorCountsWhereItMovesOneFurther) {
  EXPECT_EQ(VerdictsOf(Planned({Ran("a", 8, 100, 1.5), Ran("b", 8, 110, 1)}, 1)),
            (Words{"best", "too close"}));
}

TEST(CapacityPlan, OfEqualsTheFirstIsBestAndNoneIsSlower) {
  EXPECT_EQ(
      VerdictsOf(Planned({Ran("a", 8, 100, 1), Ran("b", 8, 100, 1), Ran("c", 8, 100.5, 1)}, 1)),
      (Words{"best", "too close", "too close"}));
}

TEST(CapacityPlan, TheBestHasTheMostThroughputAndScalingKeepsToItsSystem) {
  const CapacityPlan plan =
      Planned({Ran("a", 8, 100), Ran("a", 64, 125), Ran("b", 64, 200), Ran("b", 8, 50)}, 1);
  EXPECT_EQ(plan.best(), 1);
  EXPECT_EQ(plan.scenarios(3).verdict(), kVerdictSlower);
  EXPECT_EQ(plan.scenarios(3).verdict_at_size(), kVerdictBest);
  EXPECT_DOUBLE_EQ(plan.scenarios(1).scaling_efficiency(), 0.8);
  EXPECT_DOUBLE_EQ(plan.scenarios(2).scaling_efficiency(), 0.25);
  EXPECT_DOUBLE_EQ(plan.scenarios(2).relative_throughput(), 0.625);
  EXPECT_TRUE(Mentions(DocumentOf(plan).headlines.at(0).text, {"a, 64 ranks"}));
}

TEST(CapacityPlan, ALeadMustHoldWithAndWithoutUnseenWaiting) {
  const auto waiting = [](ScenarioRun run, double without_us) {
    Result& result = run.outcome->result;
    result.mutable_assumptions()->set_step_time_without_waiting_us(without_us);
    result.mutable_assumptions()->set_total_time_without_waiting_us(without_us);
    result.mutable_step_time_range_us()->set_low(without_us);
    return run;
  };
  const CapacityPlan plan =
      Planned({waiting(Ran("a", 8, 100, 1), 50), waiting(Ran("b", 8, 120, 1), 50),
               waiting(Ran("c", 8, 120, 1), 60)},
              0);
  EXPECT_EQ(VerdictsOf(plan), (Words{"best", "too close", "slower"}));
}

TEST(CapacityPlan, AFailureIsReportedUnlessAllFail) {
  ScenarioRun failed = Ran("a", 3, 0);
  failed.outcome.reset();
  failed.failure = "three will not do";
  const CapacityPlan plan = Planned({failed, Ran("a", 8, 100)}, 1);
  EXPECT_EQ(VerdictsOf(plan), (Words{"failed", "best"}));
  EXPECT_FALSE(plan.scenarios(0).has_step_time_us());
  EXPECT_TRUE(Mentions(ErrorOf([&] { Planned({failed, failed}, 1); }), {"three will not do"}));
}

}  // namespace
}  // namespace commreplay
