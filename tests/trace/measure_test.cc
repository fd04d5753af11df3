#include <array>
#include <utility>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/compute/breakdown.h"
#include "trace/compute/played_pass.h"
#include "trace/compute/serial_work.h"
#include "trace/compute/steps.h"

namespace commreplay {
namespace {

struct Placed {
  WorkKind kind = WorkKind::kHost;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  Maybe<int32_t> step;
};

// A GPU's profile in which everything runs at a fixed time.
WorkGraph Profile(const std::vector<Placed>& activities) {
  WorkGraph graph{.source = WorkSource::kGpuProfile};
  for (const Placed& one : activities) {
    AddActivity(graph,
                {.kind = one.kind, .step = one.step, .duration_ns = one.end_ns - one.start_ns},
                std::array{Dependency{kStartOfWork, one.start_ns}});
  }
  return graph;
}

std::vector<StepTime> StepsOf(const std::vector<WorkGraph>& ranks) {
  JobSteps job;
  for (const WorkGraph& graph : ranks) job.AddRank(graph, PlayWork(graph, 0));
  return job.Steps();
}

// Each step computes for 10 ns and then waits for a call of 5.
Trace SerialJob(WorkSource source, int32_t ranks, int32_t steps) {
  SerialWork work(source);
  for (int32_t step = 0; step < steps; ++step) {
    work.EnterStep(step);
    work.Compute(10);
    work.Issue(5);
    work.Await(step);
  }
  Trace trace =
      TraceOf(std::vector(ranks, std::vector(steps, Collective(Op::kAllReduce, 4, ranks))));
  Compact(trace);
  trace.work = {std::move(work).Finish()};
  for (RankTrace& rank : trace.ranks) rank.work = 0;
  return trace;
}

using enum WorkKind;

TEST(Breakdown, CountsEachMomentOnceAndLeavesTheHostOutOfTheSpan) {
  const WorkGraph graph = Profile({{kHost, 0, 200},
                                   {kCompute, 10, 30},
                                   {kCompute, 15, 40},
                                   {kCall, 20, 60},
                                   {kFixedCommunication, 55, 65},
                                   {kCopy, 50, 72},
                                   {kCompute, 100, 110}});
  EXPECT_EQ(BreakdownOf(graph, PlayWork(graph, 0)), (Breakdown{.span_ns = 100,
                                                               .compute_ns = 40,
                                                               .comm_ns = 45,
                                                               .exposed_ns = 25,
                                                               .memory_ns = 7,
                                                               .idle_ns = 28}));
}

TEST(Breakdown, WaitingComesFirstInACallAndYieldsToAnothersTransfer) {
  const WorkGraph graph =
      Profile({{kCompute, 0, 10}, {kCall, 0, 50}, {kCall, 20, 25}, {kCall, 60, 70}});
  const Occupancy occupancy(graph, PlayWork(graph, 0), std::array<Maybe<int64_t>, 3>{40, 0, {}});
  const Breakdown whole = occupancy.Within(occupancy.span());
  EXPECT_EQ(whole.exposed_ns, 50);
  EXPECT_EQ(whole.exposed_transfer_ns, 15);
  EXPECT_EQ(whole.exposed_waiting_ns, 25);
  EXPECT_EQ(occupancy.Within({5, 22}).exposed_waiting_ns, 10);
}

TEST(Steps, AHostThatRunsAheadDoesNotLengthenThem) {
  const WorkGraph graph = Profile({{kHost, 0, 30, 1},
                                   {kCopy, 5, 10, 1},
                                   {kCompute, 0, 80},
                                   {kCompute, 80, 180, 1},
                                   {kHost, 30, 60, 2},
                                   {kCompute, 180, 280, 2}});
  EXPECT_EQ(StepsOf({graph}), (std::vector<StepTime>{{1, 80, 180}, {2, 180, 280}}));
}

TEST(Steps, OneAloneTakesAsLongAsItsSlowerSide) {
  EXPECT_EQ(StepsOf({Profile({{kHost, 0, 100, 4}, {kCompute, 60, 120, 4}})}),
            (std::vector<StepTime>{{4, 0, 100}}));
  EXPECT_EQ(StepsOf({Profile({{kHost, 0, 30, 4}, {kCompute, 20, 120, 4}})}),
            (std::vector<StepTime>{{4, 20, 120}}));
}

TEST(Steps, RunFromTheLastRanksStartToTheLastRanksEnd) {
  // A pipeline's last stage ends each step early, and waits for the next.
  const WorkGraph first = Profile({{kCompute, 30, 130, 1}, {kCompute, 130, 230, 2}});
  const WorkGraph last = Profile({{kCall, 0, 100, 1}, {kCall, 100, 200, 2}, {kCall, 200, 300, 3}});
  EXPECT_EQ(StepsOf({first, last}), (std::vector<StepTime>{{1, 30, 130}, {2, 130, 230}}));
}

TEST(Steps, TheTimeOfOnesThatWereLeftOutDoesNotCount) {
  EXPECT_EQ(MeanPeriodNs(StepsOf({Profile({{kCompute, 0, 10, 4}, {kCompute, 20, 30, 6}})})), 10.0);
}

TEST(Steps, FollowThePassesCallsOrTheRecording) {
  Trace trace = SerialJob(WorkSource::kStated, 1, 2);
  const Pass pass{.ranks = {{.calls = {{10, 20}, {40, 40}}}}};
  EXPECT_EQ(StepTimeNs(trace, pass), 40.0);
  EXPECT_FALSE(RecordedStepTimeNs(trace)) << "the job never ran";
  trace.ranks[0].times = {{10, 5}, {25, 5}};
  EXPECT_EQ(RecordedStepTimeNs(trace), 15.0);
  trace.work[0].source = WorkSource::kInferred;
  EXPECT_FALSE(RecordedStepTimeNs(trace));
  EXPECT_EQ(StepTimeNs(trace, pass), 50.0) << "the first step's start is unknown";
}

TEST(PlayedPass, RanksWithOneGraphAndEqualTimesPlayAlike) {
  const Trace trace = SerialJob(WorkSource::kStated, 3, 1);
  const Pass pass{.ranks = {{.calls = {{10, 5}}}, {.calls = {{10, 6}}}, {.calls = {{10, 5}}}}};
  EXPECT_EQ(PlayedPass(trace, pass).AlikeRanks(), (std::vector<std::vector<int32_t>>{{0, 2}, {1}}));
}

}  // namespace
}  // namespace commreplay
