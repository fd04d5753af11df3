#include "report/advice/advice.h"

#include "report/advice/document.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

Trial Tried(Remedy remedy, double step_us, const WhatIfs& what_ifs = {}) {
  return {.candidate = {.remedy = remedy, .what_ifs = what_ifs, .flags = FlagsOf(what_ifs)},
          .time = JobTime{3 * step_us * 1e3, step_us * 1e3}};
}

Result StepOf1000Us(const char* bound_by) {
  Result result;
  result.set_total_time_us(3000);
  result.set_step_time_us(1000);
  result.set_work_source(std::string(Name(WorkSource::kGpuProfile)));
  result.mutable_critical_path()->set_bound_by(bound_by);
  return result;
}

Advice Advised(const Result& unchanged, const std::vector<Trial>& trials) {
  return AdviceOf(Trace(), unchanged, {trials, {1800e3, 600e3}});
}

Words KindsOf(const auto& lines) {
  Words kinds;
  for (const auto& line : lines) kinds.push_back(line.kind());
  return kinds;
}

TEST(Advice, RanksTheBestValueOfEachChangeAndLeavesOutSmallGains) {
  const Advice advice =
      Advised(StepOf1000Us("network"),
              {Tried(Remedy::kStragglers, 900), Tried(Remedy::kBuckets, 950, {.bucket_mb = 25}),
               Tried(Remedy::kBuckets, 800, {.bucket_mb = 10}),
               Tried(Remedy::kBuckets, 799, {.bucket_mb = 1}),
               Tried(Remedy::kFuse, 995, {.fuse_below_bytes = 1024})});
  ASSERT_EQ(KindsOf(advice.changes()), (Words{"buckets", "stragglers"}));
  EXPECT_EQ(advice.changes(0).flags(1), "10") << "a less usual value must gain more than a hair";
  EXPECT_DOUBLE_EQ(advice.changes(0).saved_us(), 200);
  EXPECT_TRUE(Mentions(advice.changes(0).action(), {"bucket_cap_mb=10"}));
  EXPECT_EQ(advice.floor_step_time_us(), 600);
  EXPECT_EQ(FindTable(DocumentOf(advice), "").rows.size(), 2);
}

TEST(Advice, AFasterMachineDoesNotCrowdOutAChangeToTheJob) {
  const Trial compute = Tried(Remedy::kCompute, 600);
  const Trial host = Tried(Remedy::kHost, 700);
  const Trial stragglers = Tried(Remedy::kStragglers, 900);
  const Advice fixable = Advised(StepOf1000Us("compute"), {compute, host, stragglers});
  EXPECT_EQ(KindsOf(fixable.changes()), Words{"stragglers"});
  EXPECT_EQ(KindsOf(fixable.bounds()), (Words{"compute", "host"}));
  EXPECT_EQ(KindsOf(Advised(StepOf1000Us("compute"), {compute, host}).changes()), Words{"compute"});
  EXPECT_EQ(KindsOf(Advised(StepOf1000Us("host"), {compute, host, stragglers}).changes()),
            (Words{"host", "stragglers"}));
}

TEST(Advice, AStragglersCureFollowsItsCause) {
  Result unchanged = StepOf1000Us("straggler");
  unchanged.add_stragglers()->set_cause_kind("late_start");
  unchanged.add_stragglers()->set_cause_kind("data_loader");
  const Advice advice = Advised(unchanged, {Tried(Remedy::kStragglers, 700)});
  EXPECT_TRUE(Mentions(advice.changes(0).action(), {"num_workers"}));
}

TEST(Advice, SaysThatCommunicationIsNoProblemOnlyWhereThatIsKnown) {
  const auto verdict = [](const Result& unchanged, double floor_us) {
    return DocumentOf(AdviceOf(Trace(), unchanged, {{}, {3 * floor_us * 1e3, floor_us * 1e3}}))
        .headlines.front();
  };
  Result unchanged = StepOf1000Us("compute");
  unchanged.mutable_environment()->set_system("target");
  EXPECT_EQ(verdict(unchanged, 990).tone, Tone::kGood);
  unchanged.mutable_assumptions()->set_recorded_step_time_us(3000);
  EXPECT_TRUE(Mentions(verdict(unchanged, 990).text, {"on target"}));
  EXPECT_TRUE(Mentions(verdict(unchanged, 0).text, {"no compute"}));
  unchanged.clear_critical_path();
  EXPECT_EQ(verdict(unchanged, 990).tone, Tone::kWarning);
}

TEST(Advice, KeepsWhatCouldNotBeTriedAndTakesAPassForAStep) {
  Result unchanged = StepOf1000Us("network");
  unchanged.clear_step_time_us();
  const Trial refused{.candidate = {.remedy = Remedy::kBuckets}, .obstacle = "no gradients"};
  const Advice advice = Advised(unchanged, {refused, refused, Tried(Remedy::kStragglers, 700)});
  EXPECT_EQ(KindsOf(advice.untried()), Words{"buckets"});
  EXPECT_TRUE(advice.whole_pass());
  EXPECT_DOUBLE_EQ(advice.changes(0).step_time_us(), 2100);
}

}  // namespace
}  // namespace commreplay
