#include "report/plan/plan.h"

#include <google/protobuf/util/json_util.h>

#include <string>
#include <vector>

#include "report/document.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

std::string Succeed(const Words& arguments) {
  const Outcome outcome = RunCommreplay(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

class PlanCommandTest : public testing::Test {
 protected:
  void SetUp() override {
    Succeed({"generate", "llm", "--tp", "2", "--pp", "2", "--dp", "2", "--layers", "2",
             "--microbatches", "2", "-o", trace_});
  }

  [[nodiscard]] CapacityPlan Planned(const Words& flags) const {
    CapacityPlan plan;
    const Words words = Concat<std::string>({{"plan", trace_, "--format", "json"}, flags});
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(Succeed(words), &plan).ok());
    return plan;
  }

  TempFolder folder_;
  std::string trace_ = folder_.PathOf("llm.ctrace");
};

TEST_F(PlanCommandTest, EveryRowsFlagsMakeSimulateGiveItsFigures) {
  const Words same = {"--slow-rank", "1:1.5", "--cast", "all_reduce=float16"};
  const CapacityPlan plan = Planned(Concat<std::string>(
      {{"--system", "a100-sxm,b200", "--ranks", "8,16,8", "--compute-scale", "1,0.5"}, same}));
  ASSERT_EQ(plan.scenarios_size(), 8);
  EXPECT_EQ(plan.mode(), "paced");
  EXPECT_EQ(plan.scenarios(plan.best()).name(), "b200, 16 ranks, compute x0.5");
  for (const results::Scenario& row : plan.scenarios()) {
    const Words flags(row.flags().begin(), row.flags().end());
    const Result alone = ParseResult(
        Succeed(Concat<std::string>({{"simulate", trace_, "--format", "json"}, flags, same})),
        "result");
    EXPECT_EQ(row.step_time_us(), alone.step_time_us()) << row.name();
    EXPECT_EQ(row.step_time_range_us().high(), alone.step_time_range_us().high()) << row.name();
    EXPECT_EQ(row.exposed_us(), alone.step_breakdown().exposed_us()) << row.name();
    EXPECT_LT(row.step_time_range_us().low(), row.step_time_us()) << row.name();
  }
}

TEST_F(PlanCommandTest, RowsNameAnotherRowsSystemIfTheJobRanOnThat) {
  trace_ = SourcePath("traces/fsdp-nccl/rank0.json.gz");
  const std::string ours =
      folder_.Write("ours.toml",
                    "base = 'h100-sxm'\nkernel.launch_us = 200\nnetwork.nic_gbps = 50\n"
                    "[calibrated]\ngpus_used = 2\nnics_per_node = 8\nnic_gbps = 25\n");
  const CapacityPlan plan = Planned({"--system", ours + ",b200", "--mode", "paced"});
  for (const results::Scenario& row : plan.scenarios()) {
    const Words flags(row.flags().begin(), row.flags().end());
    const Result alone = ParseResult(
        Succeed(Concat<std::string>({{"simulate", trace_, "--format", "json"}, flags})), "result");
    EXPECT_EQ(alone.assumptions().recorded_on(), "ours");
    EXPECT_EQ(row.step_time_us(), alone.step_time_us()) << row.name();
  }
}

TEST_F(PlanCommandTest, AScenarioThatCannotRunLeavesTheRest) {
  const CapacityPlan plan =
      Planned({"--system", "h100-sxm", "--ranks", "8,16", "--slow-rank", "12:2"});
  EXPECT_EQ(plan.scenarios(0).verdict(), kVerdictFailed);
  EXPECT_EQ(plan.scenarios(0).ranks(), 8);
  EXPECT_EQ(plan.best(), 1);
  EXPECT_EQ(CountOfNotes(NotesOf(plan.notes()), NoteId::kPlanLeavesOutWork), 1);
}

TEST_F(PlanCommandTest, WritesEveryFormatAndTheBestsTimeline) {
  const std::string timeline = folder_.PathOf("timeline.json");
  for (const char* format : {"text", "csv", "tsv", "markdown", "html"}) {
    EXPECT_TRUE(
        Mentions(Succeed({"plan", trace_, "--system", "b200", "--fabric", "ib,EFA",
                          "--gpus-per-node", "2", "--format", format, "--timeline", timeline}),
                 {"efa", "best"}));
  }
  EXPECT_TRUE(Mentions(ContentsOf(timeline), {"traceEvents"}));
}

TEST(PlanFlags, ABadItemIsFoundBeforeTheTraceIsRead) {
  for (const Words& flags :
       {Words{"--fabric", "ib,wifi"}, Words{"--nic-gbps", "100,fast"}, Words{"--ranks", "8,,16"}}) {
    const Outcome outcome =
        RunCommreplay(Concat<std::string>({{"plan", "absent", "--system", "b200"}, flags}));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(Mentions(outcome.err, {flags[0]}));
  }
}

}  // namespace
}  // namespace commreplay
