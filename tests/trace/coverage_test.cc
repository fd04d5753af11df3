
#include <algorithm>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/match/join.h"
#include "trace/match/stall.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

Call Numbered(int64_t sequence, int32_t slot = 0) {
  Call call = Collective(Op::kAllReduce, 4 * sequence, 2, slot);
  call.sequence = sequence;
  return call;
}

// Calls of 5 ns.
std::vector<CallTime> StartingAt(const std::vector<int64_t>& starts_ns) {
  std::vector<CallTime> times;
  times.reserve(starts_ns.size());
  for (const int64_t start_ns : starts_ns) times.push_back({start_ns, 5});
  return times;
}

std::string AdviceIfNoneFinished(Trace trace) {
  trace.coverage.end = RecordingEnd::kSnapshot;
  const BlockId unfinished = trace.blocks.Enter(kNoBlock, kUnfinishedBlock);
  for (Program& program : trace.programs) {
    for (Call& call : program.calls) call.block = unfinished;
  }
  return ExplainStall(JoinCalls(std::move(trace)).matched).advice;
}

TEST(Coverage, TransfersOutsideThePeersWindowAreRaggedEnds) {
  Trace trace = TraceOf({{SendTo(1, 4), Numbered(1), SendTo(1, 8), Numbered(2)},
                         {RecvFrom(0, 8), Numbered(2), RecvFrom(0, 12), Numbered(3)}});
  trace.ranks[0].times = StartingAt({10, 20, 30, 40});
  trace.ranks[1].times = StartingAt({31, 41, 51, 61});
  const Schedule schedule = PrepareToRun(trace);
  ASSERT_EQ(schedule.operations.size(), 2);
  EXPECT_EQ(CallAt(schedule.trace, {0, 0}).in_bytes, 8);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kRaggedEndsDropped), 4);
}

TEST(Coverage, TimesAloneExcuseNoTransfer) {
  Trace trace = TraceOf({{Numbered(1), SendTo(1, 4)}, {Numbered(1)}});
  trace.ranks[0].times = StartingAt({10, 90});
  trace.ranks[1].times = StartingAt({10});
  EXPECT_EQ(JoinCalls(trace).mismatches.count, 1);
}

TEST(Coverage, OnlyASampleMayLoseCallsAnywhere) {
  Trace trace = TraceOf({{Numbered(1), Numbered(2), SendTo(1, 4), SendTo(1, 4), Numbered(3)},
                         {Numbered(1), RecvFrom(0, 4), Numbered(3)}});
  EXPECT_EQ(JoinCalls(trace).mismatches.count, 2);
  trace.coverage.sampled = true;
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 3);
}

TEST(Coverage, AMismatchOnGuessedGroupsIsNoFinding) {
  Trace trace = TraceOf({{Collective(Op::kAllReduce, 4, 2)}, {Collective(Op::kAllReduce, 8, 2)}});
  trace.coverage.groups_guessed = true;
  EXPECT_TRUE(Mentions(ErrorOf([&] { PrepareToRun(trace); }), {"mismatch", "subgroups"}));
}

TEST(Coverage, AReduceScatterNeedNotDivideEvenly) {
  const Call call{.op = Op::kReduceScatter, .in_bytes = 1000, .out_bytes = 333};
  const Schedule schedule = PrepareToRun(TraceOf({{call}, {call}, {call}}));
  EXPECT_EQ(CallAt(schedule.trace, {0, 0}).in_bytes, 999);
  EXPECT_GT(CountOfNotes(schedule.trace.notes, NoteId::kReduceScatterCut), 0);
}

Call InStep(Call call, int32_t step) {
  call.step = step;
  return call;
}

// An equal call in each of these steps.
std::vector<Call> Steps(const std::vector<int32_t>& steps,
                        const Call& call = Collective(Op::kAllReduce, 8, 2)) {
  std::vector<Call> calls;
  calls.reserve(steps.size());
  for (const int32_t step : steps) calls.push_back(InStep(call, step));
  return calls;
}

int64_t CountComplete(const MatchedTrace& schedule) {
  return std::ranges::count(schedule.operations, true, &Operation::complete);
}

TEST(Steps, ShiftedWindowsMeetInTheirCommonStep) {
  const Trace trace = TraceOf({Steps({3, 3, 4, 4}), Steps({4, 4, 5, 5}), Steps({4, 4, 5, 5})});
  const MatchedTrace recorded = MatchAsRecorded(trace);
  EXPECT_EQ(recorded.operations.size(), 6);
  EXPECT_EQ(CountComplete(recorded), 2);
  EXPECT_EQ(recorded.operation_of[0][2], recorded.operation_of[1][0]);
  EXPECT_EQ(CountOfNotes(recorded.trace.notes, NoteId::kRaggedEnds), 4);
  EXPECT_EQ(CountCalls(PrepareToRun(trace).trace), 6);
  EXPECT_EQ(CountCalls(Select(trace, {.steps = {{4, 4}}})), 6);
}

TEST(Steps, AMissingLastStepIsARaggedEnd) {
  const Joined joined = JoinCalls(TraceOf({Steps({3, 4}), Steps({3, 4, 5})}));
  EXPECT_EQ(joined.mismatches.count, 0);
  EXPECT_EQ(CountComplete(joined.matched), 2);
  ASSERT_EQ(joined.ragged_ends.count, 1);
  EXPECT_TRUE(Mentions(joined.ragged_ends.listed[0], {"rank 1, call 2", "step 5"}));
}

TEST(Steps, ACallMissingFromACommonStepIsAMismatch) {
  for (const std::vector<int32_t>& lacking :
       {std::vector{3, 3, 4}, {3, 3, 4, 5}, {4, 5, 5}, {3, 3, 5, 5}}) {
    const Joined joined = JoinCalls(TraceOf({Steps({3, 3, 4, 4}), Steps(lacking)}));
    EXPECT_GT(joined.mismatches.count, 0);
    EXPECT_EQ(CountComplete(joined.matched), 0);
  }
}

TEST(Steps, ARanksWindowSpansAllItsGroups) {
  const Call alone = InStep(Collective(Op::kAllReduce, 8, 1, 1), 4);
  EXPECT_EQ(
      JoinCalls(TraceOf({Steps({3, 4}), {Steps({3})[0], alone}}, {{{0}, {1}}})).mismatches.count,
      1);
}

TEST(Steps, TransfersPairInTheCommonSteps) {
  const Joined joined =
      JoinCalls(TraceOf({Steps({3, 4}, SendTo(1, 8)), Steps({4, 5}, RecvFrom(0, 8))}));
  EXPECT_EQ(joined.ragged_ends.count, 2);
  EXPECT_EQ(joined.matched.operation_of[0][1], joined.matched.operation_of[1][0]);
  EXPECT_EQ(JoinCalls(TraceOf({Steps({3, 4, 4}, SendTo(1, 8)), Steps({4, 5, 5}, RecvFrom(0, 8))}))
                .mismatches.count,
            1);
}

TEST(Steps, WindowsThatDoNotMeetGiveNothingAcrossRanks) {
  const Trace trace = TraceOf({Steps({5, 6}), Steps({3, 4})});
  const MatchedTrace recorded = MatchAsRecorded(trace);
  EXPECT_EQ(CountComplete(recorded), 0);
  EXPECT_EQ(CountOfNotes(recorded.trace.notes, NoteId::kNoCommonStep,
                         "rank 1 has steps 3-4 and rank 0 has steps 5-6"),
            1);
  EXPECT_TRUE(Mentions(ErrorOf([&] { PrepareToRun(trace); }), {"no step in common"}));
}

TEST(Steps, CallsOutsideAllStepsGoOnlyAtAnEndThatDiffers) {
  std::vector<std::vector<Call>> ranks = {Steps({0, 3, 4, 0}), Steps({0, 3, 0})};
  for (std::vector<Call>& calls : ranks) calls.front().step = calls.back().step = {};
  EXPECT_EQ(PrepareToRun(TraceOf(ranks)).operations.size(), 2);
}

TEST(Steps, SequenceNumbersOutrankThem) {
  const Joined joined = JoinCalls(TraceOf({{InStep(Numbered(1), 3), InStep(SendTo(1, 8), 3)},
                                           {InStep(Numbered(1), 7), InStep(RecvFrom(0, 8), 7)}}));
  EXPECT_EQ(CountComplete(joined.matched), 2);
}

TEST(Steps, AnOperationMayStraddleABoundary) {
  Trace trace = TraceOf({Steps({3, 4}), Steps({4, 4})});
  trace.ranks[0].times = StartingAt({10, 20});
  trace.ranks[1].times = StartingAt({12, 21});
  EXPECT_EQ(CountComplete(MatchAsRecorded(trace)), 2);
  trace.ranks[1].times = StartingAt({21, 31});
  EXPECT_EQ(JoinCalls(trace).mismatches.count, 1);
}

TEST(Stall, BlamesTheRankThatOthersHaveLeftBehind) {
  EXPECT_TRUE(Mentions(AdviceIfNoneFinished(TraceOf({{Numbered(6)}, {Numbered(5), Numbered(6)}})),
                       {"look first at rank 1,", "GPU"}));
}

TEST(Stall, SeesCallsQueuedInDifferentOrders) {
  const Trace trace =
      TraceOf({{Numbered(1), Numbered(1, 1)}, {Numbered(1, 1), Numbered(1)}}, {{{1, 0}}});
  EXPECT_TRUE(Mentions(AdviceIfNoneFinished(trace), {"different orders"}));
}

}  // namespace
}  // namespace commreplay
