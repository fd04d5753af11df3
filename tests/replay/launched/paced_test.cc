// A paced replay of work that no order of calls and waits could express.

#include <array>

#include "tests/replay/launched/spans.h"
#include "tests/replay/paced_graphs.h"

namespace commreplay {
namespace {

constexpr int64_t kUnitNs = 20'000'000;
constexpr double kUnitUs = kUnitNs / 1e3;

Trace WithWorkOnBothRanks(const std::vector<Call>& calls, const WorkGraph& graph) {
  Trace trace = TraceOf({calls, calls}, {{{0, 1}}});
  for (const int32_t rank : {0, 1}) SetWork(graph, rank, trace);
  return trace;
}

TEST_P(Backends, PlaysTwoComputeStreamsAndTheWorkAfterTheLastCall) {
  WorkGraph graph;
  const ActivityId first = AddCall(graph, {{AddCompute(graph, kUnitNs)}});
  const ActivityId second = AddCall(graph, {{AddCompute(graph, 2 * kUnitNs)}});
  const ActivityId third = AddCall(graph, {{AddCompute(graph, 3 * kUnitNs, {{first}})}, {second}});
  AddCompute(graph, kUnitNs, {{third}});
  const Launcher launcher =
      For(WithWorkOnBothRanks({AllReduce(64), AllReduce(64, 1), AllReduce(64)}, graph));
  const std::vector<Span> spans = SpansOfRank0(launcher, {"--mode", "paced", "--validate"});
  ASSERT_EQ(spans.size(), 3);
  EXPECT_GE(spans[0].start_us + 1, kUnitUs);
  EXPECT_GE(spans[1].start_us + 1, 2 * kUnitUs);
  EXPECT_GE(spans[2].start_us + 1, spans[0].end_us + 3 * kUnitUs);
  EXPECT_GE(launcher.Succeed({"--mode", "paced", "--no-call-timing"}).total_time_us(), 5 * kUnitUs);
}

TEST_P(Backends, RunsAheadOfABlockingCallThatTheWorkDoesNotWaitFor) {
  Trace trace = TwoGroupsAndALateRank(/*first_waits_after=*/0);
  WorkGraph graph;
  AddCall(graph);
  AddCall(graph);
  SetWork(graph, 0, trace);
  const std::vector<Span> spans = SpansOfRank0(For(trace), {"--mode", "paced", "--warmup", "0"});
  ASSERT_EQ(spans.size(), 2);
  EXPECT_LT(spans[1].start_us, spans[0].end_us);
}

TEST_P(Backends, DelaysEachQueuedCallInTurnWhileAnotherStreamIsBusy) {
  const Call sized = With(AllReduce(64, 1), &Call::stream, 1);
  Call unsized = With(AllReduce(64), &Call::stream, 0);
  unsized.in_bytes = unsized.out_bytes = {};
  WorkGraph graph;
  const ActivityId first =
      AddActivity(graph, {.kind = WorkKind::kCall, .duration_ns = kUnitNs}, {});
  AddActivity(graph, {.kind = WorkKind::kCall, .duration_ns = kUnitNs},
              std::array{Dependency{first}});
  AddCall(graph);
  Trace trace = WithWorkOnBothRanks({unsized, unsized, sized}, graph);
  trace.clock = Clock::kDevice;
  for (RankTrace& rank : trace.ranks) rank.times = {{0, kUnitNs}, {kUnitNs, kUnitNs}, {0, 1000}};
  for (const char* mode : {"paced", "chained"}) {
    const std::vector<Span> spans = SpansOfRank0(For(trace), {"--mode", mode});
    ASSERT_EQ(spans.size(), 3);
    EXPECT_GE(spans[1].start_us + 1, spans[0].end_us) << mode;
    EXPECT_GE(spans[1].end_us + 1, spans[1].start_us + kUnitUs) << mode;
  }
}

}  // namespace
}  // namespace commreplay
