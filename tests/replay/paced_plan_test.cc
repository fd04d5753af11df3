// What a rank's work changes in its plan, and what stands in for calls that cannot be issued.

#include <functional>

#include "replay/distribution.h"
#include "replay/plan/memory.h"
#include "replay/wire.h"
#include "tests/replay/paced_graphs.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

constexpr int64_t kBytes = 1 << 20;
constexpr int64_t kHourNs = 3'600'000'000'000;
const ReplayOptions kPaced{.mode = Mode::kPaced};

// One rank, whose nth call has the nth stream and a group to itself.
Trace OnOwnStreams(int32_t count, int32_t wait_after, WorkGraph graph) {
  std::vector<Call> calls;
  for (int32_t index = 0; index < count; ++index) {
    Call& call = calls.emplace_back(Collective(Op::kAllReduce, kBytes, 1, index));
    call.stream = index;
    call.wait_after = wait_after;
  }
  Trace trace = TraceOf({calls}, std::vector(count - 1, Partition{{0}}));
  SetWork(std::move(graph), 0, trace);
  return trace;
}

RankPlan PlanOf(const Trace& trace, const ReplayOptions& options) {
  const Schedule schedule = PrepareToRun(trace);
  Notes notes;
  PlanDistributor distributor(schedule, options, std::identity(), notes);
  return MakePlan(Unpack<PlanInputs>(Pack(distributor.For(0, {}))), {}, options);
}

TEST(PacedPlan, OverlapsBlockingCallsThatTheWorkLetsOverlap) {
  WorkGraph graph;
  AddCall(graph);
  AddCall(graph);
  const Trace trace = OnOwnStreams(2, /*wait_after=*/0, graph);
  EXPECT_TRUE(PlanOf(trace, {}).transfers[0].exclusive);
  const RankPlan plan = PlanOf(trace, kPaced);
  EXPECT_FALSE(plan.transfers[0].exclusive);
  EXPECT_TRUE(plan.communicators_overlap);
  EXPECT_TRUE(plan.waits.empty());
  EXPECT_EQ(BufferLayout(plan, 0).total_bytes(), 4 * kBytes);
}

TEST(PacedPlan, KeepsApartAsynchronousCallsThatTheWorkOrders) {
  WorkGraph graph;
  const ActivityId first = AddCall(graph);
  AddCall(graph, {{AddCompute(graph, 10, {{first}})}});
  const RankPlan plan = PlanOf(OnOwnStreams(2, /*wait_after=*/5, graph), kPaced);
  EXPECT_TRUE(plan.transfers[0].exclusive);
  EXPECT_FALSE(plan.communicators_overlap);
  EXPECT_EQ(BufferLayout(plan, 0).total_bytes(), 2 * kBytes);
}

TEST(PacedPlan, FindsWaitsThroughJoins) {
  WorkGraph graph;
  std::vector<Dependency> first_six(6);
  for (Dependency& dependency : first_six) dependency.on = AddCall(graph);
  const ActivityId joined = AddCompute(graph, 10, first_six);
  AddCall(graph);
  AddCall(graph, {{joined}});
  std::vector<int32_t> awaited_before;
  const RankPlan plan = PlanOf(OnOwnStreams(8, 0, graph), kPaced);
  for (const PlannedLaunch& launch : plan.launches) awaited_before.push_back(launch.awaited_before);
  EXPECT_EQ(awaited_before, (std::vector<int32_t>{7, 7, 7, 7, 7, 7, 8, 8}));
}

TEST(PacedPlan, ReducesTheWorkForCoalescedLaunches) {
  Trace trace = TraceOf({std::vector(4, Collective(Op::kAllReduce, 8, 1))});
  const RankPlan plan =
      PlanOf(trace, {.mode = Mode::kPaced, .calls_per_batch = 2, .coalesce = true});
  EXPECT_EQ(plan.work->pacing.launches, 2);
  EXPECT_EQ(plan.launches[0].awaited_before, 1);
}

TEST(PacedPlan, RefusesAnEndlessStandstillWhereverItIs) {
  WorkGraph before;
  AddCall(before, {{AddCompute(before, kHourNs)}});
  WorkGraph after;
  AddCompute(after, kHourNs, {{AddCall(after)}});
  WorkGraph within;
  AddActivity(within, {.kind = WorkKind::kCall, .unseen_wait_ns = kHourNs}, {});
  for (const WorkGraph& graph : {before, after, within}) {
    const Trace trace = OnOwnStreams(1, 0, graph);
    EXPECT_THROW(PlanOf(trace, kPaced), Error);
    EXPECT_NO_THROW(PlanOf(trace, {.mode = Mode::kPaced, .timeout_seconds = 4000}));
    EXPECT_NO_THROW(PlanOf(trace, {}));
  }
}

TEST(Planner, CountsTheOperationsOfOtherLibraries) {
  std::vector calls(4, Collective(Op::kAllReduce, 8, 2));
  calls[0].library = calls[1].library = Library::kVllm;
  calls[2].library = Library::kDirectNccl;
  const Schedule schedule = PrepareToRun(TraceOf({calls, calls}));
  Notes notes;
  const Planner planner(schedule, kPaced, std::identity(), notes);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kNcclStandsIn), 2);
}

}  // namespace
}  // namespace commreplay
