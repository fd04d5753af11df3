#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/edit.h"
#include "trace/fill/schedule.h"
#include "trace/launch.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

Call AllReduce(int64_t bytes, int32_t slot = 0) {
  return Collective(Op::kAllReduce, bytes, 1, slot);
}

TEST(Trace, TheFingerprintSeesTrafficAndNotTimes) {
  Trace trace = TraceOf({{AllReduce(8)}, {AllReduce(8)}});
  const std::string fingerprint = Fingerprint(trace);
  trace.ranks[0].times = {{5, 7}};
  EXPECT_EQ(Fingerprint(trace), fingerprint);
  EXPECT_NE(Fingerprint(TraceOf({{AllReduce(12)}, {AllReduce(12)}})), fingerprint);
}

TEST(Launch, CoalescedCallsAreOneLaunchAndWaitsFallBetweenLaunches) {
  Program program{std::vector(4, AllReduce(8))};
  program.calls[0].wait_after = 2;
  program.calls[1].coalesced = program.calls[2].coalesced = 7;
  program.calls[3].stream = 20;
  const std::vector<Launch> launches = Launches(program);
  ASSERT_EQ(launches.size(), 3);
  EXPECT_EQ(launches[0].awaited_before, 2);
  EXPECT_EQ(launches[1].end_call, 3);
  EXPECT_EQ(launches[1].awaited_before, 2);
  EXPECT_EQ(launches[1].stream, 0);
  EXPECT_EQ(launches[2].stream, 1);
}

TEST(Launch, AGapRunsFromTheEndOfWhatWasAwaited) {
  Trace trace = TraceOf({{AllReduce(8), AllReduce(8)}});
  trace.ranks[0].times = {{1000, 50}, {1200, 10}};
  EXPECT_EQ(ReadyTimesNs(trace, 7), (std::vector<int64_t>{0, 157, 164}));
}

TEST(Edit, WaitsComputeAndTimesSurviveADroppedCall) {
  std::vector calls(4, AllReduce(8));
  calls[0].wait_after = 2;
  Trace trace = WithCompute(TraceOf({calls}), {{1, 30}, {2, 12}});
  trace.ranks[0].times = {{0, 1}, {10, 1}, {20, 1}, {30, 1}};
  EXPECT_EQ(KeepCalls(trace, [](int32_t, int32_t call) { return call != 1; }), 1);
  EXPECT_EQ(CallAt(trace, {0, 0}).wait_after, 1);
  EXPECT_EQ(ReadyTimesNs(trace)[1], 42);
  EXPECT_EQ(trace.ranks[0].times[1].start_ns, 20);
}

TEST(Select, AnOperationStaysOnAllItsMembers) {
  const Trace trace = TraceOf({{AllReduce(8, 1), AllReduce(12)},
                               {AllReduce(8, 1), AllReduce(12)},
                               {AllReduce(12), AllReduce(4, 1)}},
                              {{{0, 1}, {2}}});
  const Schedule schedule = PrepareToRun(Select(trace, {.max_ops = 1}));
  EXPECT_EQ(schedule.operations.size(), 2);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kSelected), 1);
}

TEST(Select, ABlockHoldsTheBlocksInsideIt) {
  Trace trace = TraceOf({{AllReduce(8), AllReduce(12)}});
  trace.programs[0].calls[1].block =
      trace.blocks.Enter(trace.blocks.Enter(kNoBlock, "forward"), "layer");
  EXPECT_EQ(CallAt(Select(trace, {.blocks = {"forward"}}), {0, 0}).in_bytes, 12);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Select(trace, {.blocks = {"fwd"}}); }),
                       {"\"fwd\"", "\"forward\", \"layer\""}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Select(trace, {.steps = {{3, 3}}}); }), {"no steps"}));
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { Select(trace, {.ops = {Op::kGather}}); }), {"no call is left"}));
}

}  // namespace
}  // namespace commreplay
