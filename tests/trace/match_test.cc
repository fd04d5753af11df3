#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/matrix.h"
#include "trace/fill/schedule.h"
#include "trace/match/join.h"

namespace commreplay {
namespace {

Call AllReduce(int64_t bytes, int32_t slot = 0) {
  return Collective(Op::kAllReduce, bytes, 1, slot);
}

Call Numbered(int64_t sequence) {
  Call call = AllReduce(4 * sequence);
  call.sequence = sequence;
  return call;
}

Call OnStream(Call call, int32_t stream) {
  call.stream = stream;
  return call;
}

Call Batched(Call call) {
  call.coalesced = 0;
  return call;
}

std::string FindingOfRun(const Trace& trace) {
  return FindingOf([&] { PrepareToRun(trace); });
}

Trace WithSplits(const std::vector<Splits>& splits) {
  Trace trace = TraceOf(std::vector<std::vector<Call>>(splits.size()));
  trace.programs.clear();
  for (RankTrace& rank : trace.ranks) {
    rank.program = rank.rank;
    trace.programs.push_back({{{.op = Op::kAllToAll, .splits = 0}}, {splits[rank.rank]}});
  }
  return trace;
}

TEST(Match, AnOperationCountsOnceForEachGroup) {
  const std::vector<Call> calls{AllReduce(8), AllReduce(16, 1)};
  const Schedule schedule = PrepareToRun(TraceOf({calls, calls, calls, calls}, {{{0, 2}, {1, 3}}}));
  EXPECT_EQ(schedule.operations.size(), 3);
  EXPECT_EQ(schedule.operation_of[0][1], schedule.operation_of[2][1]);
  EXPECT_NE(schedule.operation_of[0][1], schedule.operation_of[1][1]);
  EXPECT_EQ(schedule.trace.programs.size(), 1);
  EXPECT_TRUE(schedule.trace.notes.entries().empty());
}

TEST(Match, AMismatchBlamesTheOddRankEvenIfItIsFirst) {
  const Trace trace = TraceOf({{AllReduce(40)}, {AllReduce(8)}, {AllReduce(8)}});
  EXPECT_TRUE(
      Mentions(FindingOfRun(trace), {"mismatch: rank 0, call 0", "10 elements", "2 elements"}));
}

TEST(Match, RootsAreComparedWhereAThirdMemberHasNone) {
  std::vector<Call> calls(3, Collective(Op::kBroadcast, 8, 3));
  calls[0].peer = {};
  calls[2].peer = 2;
  EXPECT_TRUE(Mentions(FindingOfRun(TraceOf({{calls[0]}, {calls[1]}, {calls[2]}})),
                       {"root at rank 2", "root at rank 0"}));
}

TEST(Match, AMissingCallNamesItsRankAndGivesNoFiguresAcrossRanks) {
  const Trace trace = TraceOf({{AllReduce(8), AllReduce(8)}, {AllReduce(8)}});
  EXPECT_TRUE(Mentions(FindingOfRun(trace), {"rank 1 is missing", "rank 0, call 1"}));
  const MatchedTrace schedule = MatchAsRecorded(trace);
  for (const Operation& operation : schedule.operations) EXPECT_FALSE(operation.complete);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kMismatches), 1);
}

// Each rank has one all_reduce on the job, and one of this size on a pair that lists no members.
Trace WithUnlistedPairs(const std::vector<int64_t>& bytes_by_rank) {
  Recording recording;
  for (const int64_t bytes : bytes_by_rank) {
    recording.ranks.push_back({.rank = static_cast<int32_t>(recording.ranks.size()),
                               .program = {{AllReduce(8), AllReduce(bytes, 1)}},
                               .groups = {{}, {.size = 2}}});
  }
  return Assemble(std::move(recording), {});
}

TEST(Match, AssumedMembersCountAnOperationOnceAndTellNoMore) {
  const Trace trace = WithUnlistedPairs({4, 4, 12, 12});
  const MatchedTrace schedule = MatchAsRecorded(trace);
  ASSERT_EQ(schedule.operations.size(), 3);
  for (const Operation& operation : schedule.operations) {
    EXPECT_EQ(operation.complete, operation.member_count == 4);
    EXPECT_EQ(schedule.trace.groups.at(operation.group).size, operation.member_count);
  }
  EXPECT_EQ(schedule.trace.groups, trace.groups);
  EXPECT_EQ(schedule.trace.ranks, trace.ranks);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kMembersAssumed), 2);
}

TEST(Match, MembersThatCannotBeAssumedAreSaidToCountOnEachRank) {
  for (const std::vector<int64_t>& bytes : {std::vector<int64_t>{4, 12, 4, 12}, {4, 4, 4}}) {
    const Trace trace = WithUnlistedPairs(bytes);
    const MatchedTrace schedule = MatchAsRecorded(trace);
    EXPECT_EQ(schedule.operations.size(), 1 + bytes.size());
    EXPECT_EQ(schedule.trace.ranks, trace.ranks);
    EXPECT_EQ(schedule.trace.notes.entries().size(), 1);
    EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kOperationsCountedPerRank), 1);
  }
}

TEST(Match, RaggedEndsAreTrimmed) {
  const Trace trace =
      TraceOf({{Numbered(1), Numbered(2), Numbered(3)}, {Numbered(2), Numbered(3), Numbered(4)}});
  EXPECT_EQ(JoinCalls(trace).ragged_ends.count, 2);
  const Schedule schedule = PrepareToRun(trace);
  ASSERT_EQ(schedule.operations.size(), 2);
  EXPECT_EQ(CallAt(schedule.trace, {0, 0}).in_bytes, 8);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kRaggedEndsDropped), 2);
}

TEST(Match, AHoleInTheSequenceIsNoRaggedEnd) {
  const Trace trace =
      TraceOf({{Numbered(1), Numbered(2), Numbered(3)}, {Numbered(1), Numbered(3)}});
  EXPECT_TRUE(Mentions(FindingOfRun(trace), {"rank 1 is missing", "sequence number 2"}));
}

TEST(Match, WindowsThatDoNotMeetAreAnError) {
  EXPECT_TRUE(Mentions(ErrorOf([] {
                         PrepareToRun(TraceOf({{Numbered(1)}, {Numbered(5)}}));
                       }),
                       {"no operation in common"}));
}

TEST(Match, ASendNeedsItsReceive) {
  EXPECT_TRUE(Mentions(FindingOfRun(TraceOf({{SendTo(1, 8), SendTo(1, 8)}, {RecvFrom(0, 8)}})),
                       {"rank 0, call 1", "no matching recv"}));
}

TEST(Match, SplitsMustAgreePairByPair) {
  EXPECT_TRUE(Mentions(FindingOfRun(WithSplits({{{1, 3}, {1, 3}}, {{2, 2}, {2, 2}}})),
                       {"sends 3 bytes to rank 1", "expects 2"}));
}

TEST(Match, BuffersMustFitTheGroup) {
  const Call call = Collective(Op::kAllGather, 8, 4);
  EXPECT_TRUE(Mentions(FindingOfRun(TraceOf({{call}, {call}})), {"8 bytes in and 32 out"}));
}

TEST(Order, BothRanksSendingFirstIsADeadlockUnlessBatched) {
  const Trace trace = TraceOf({{SendTo(1, 8), RecvFrom(1, 8)}, {SendTo(0, 8), RecvFrom(0, 8)}});
  EXPECT_TRUE(Mentions(FindingOfRun(trace), {"deadlock", "rank 0, call 0 (send", "for rank 1",
                                             "rank 1, call 0 (send", "for rank 0"}));
  const Schedule batched =
      PrepareToRun(TraceOf({{Batched(SendTo(1, 8)), Batched(RecvFrom(1, 8))},
                            {Batched(SendTo(0, 8)), Batched(RecvFrom(0, 8))}}));
  EXPECT_EQ(batched.operations.size(), 2);
}

TEST(Order, TheCycleLeavesOutRanksThatOnlyWaitForIt) {
  const Trace trace = TraceOf({{AllReduce(8)},
                               {SendTo(2, 8), RecvFrom(2, 8), AllReduce(8)},
                               {SendTo(1, 8), RecvFrom(1, 8), AllReduce(8)}});
  const std::string finding = FindingOfRun(trace);
  EXPECT_TRUE(Mentions(finding, {"rank 1, call 0", "rank 2, call 0"}));
  EXPECT_FALSE(Mentions(finding, {"rank 0, call"}));
}

TEST(Order, CrossedGroupsDeadlockOnOneStreamAndAreReorderedOnTwo) {
  const auto crossed = [](int32_t second_stream) {
    const Call first = OnStream(AllReduce(8), 0);
    const Call second = OnStream(AllReduce(16, 1), second_stream);
    return TraceOf({{first, second}, {second, first}}, {{{0, 1}}});
  };
  EXPECT_TRUE(Mentions(FindingOfRun(crossed(0)), {"deadlock"}));
  const Schedule schedule = PrepareToRun(crossed(1));
  EXPECT_EQ(schedule.operation_of[0], schedule.operation_of[1]);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kCallsReordered), 1);
}

TEST(Order, ACollectiveCannotOvertakeOneOfItsCommunicator) {
  const Call first = OnStream(AllReduce(8), 0);
  const Call second = OnStream(AllReduce(8), 1);
  const Call other_group = OnStream(AllReduce(16, 1), 1);
  // Rank 1 keeps `first` behind `other_group`, which rank 0 keeps behind `second`.
  const Trace trace = TraceOf(
      {{first, second, other_group}, {OnStream(other_group, 0), first, second}}, {{{0, 1}}});
  EXPECT_TRUE(Mentions(FindingOfRun(trace), {"deadlock", "rank 0, call 0", "rank 1, call 0"}));
}

TEST(Order, MessagesThatCrossOnTwoStreamsAreReordered) {
  const Schedule schedule =
      PrepareToRun(TraceOf({{OnStream(SendTo(1, 8), 0), OnStream(RecvFrom(1, 8), 1)},
                            {OnStream(SendTo(0, 8), 0), OnStream(RecvFrom(0, 8), 1)}}));
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kCallsReordered), 1);
}

TEST(Order, AWaitKeepsALaunchFromOvertaking) {
  Call first = OnStream(AllReduce(8), 0);
  Call second = OnStream(AllReduce(16, 1), 1);
  first.wait_after = second.wait_after = 0;
  EXPECT_TRUE(Mentions(FindingOfRun(TraceOf({{first, second}, {second, first}}, {{{0, 1}}})),
                       {"deadlock"}));
}

TEST(Complete, MembersLendEachOtherWhatTheyRecorded) {
  Call known = Collective(Op::kReduce, 8, 2);
  known.peer = 1;
  known.reduction = Reduction::kMax;
  const Schedule schedule = PrepareToRun(TraceOf({{{.op = Op::kReduce}}, {known}}));
  EXPECT_EQ(CallAt(schedule.trace, {0, 0}), known);
  EXPECT_TRUE(schedule.trace.notes.entries().empty());
}

TEST(Complete, DefaultsAreNoted) {
  const Call call{.op = Op::kReduce, .dtype = Dtype::kFloat32, .in_bytes = 6};
  const Schedule schedule = PrepareToRun(TraceOf({{call}, {call}}));
  EXPECT_EQ(CallAt(schedule.trace, {1, 0}), Collective(Op::kReduce, 8, 2));
  for (const NoteId id :
       {NoteId::kRootAssumed, NoteId::kReductionAssumed, NoteId::kSizesRoundedUp}) {
    EXPECT_EQ(CountOfNotes(schedule.trace.notes, id), 1) << Name(id);
  }
}

TEST(Complete, MissingSizesRepeatTheReadersAdvice) {
  Trace trace = TraceOf({{{.op = Op::kAllReduce}}, {{.op = Op::kAllReduce}}});
  trace.notes.Add(NoteId::kSizesNotRecorded, "Use record_shapes.");
  EXPECT_TRUE(Mentions(ErrorOf([&] { PrepareToRun(trace); }), {"rank 0, call 0", "record_shapes"}));
}

TEST(Complete, SplitsAreBuiltFromTotals) {
  const auto totals = [](int64_t in_bytes, int64_t out_bytes) {
    return std::vector<Call>{{.op = Op::kAllToAll, .in_bytes = in_bytes, .out_bytes = out_bytes}};
  };
  const Trace trace = PrepareToRun(TraceOf({totals(40, 75), totals(60, 25)})).trace;
  EXPECT_EQ(trace.programs[0].splits[0], (Splits{{30, 10}, {30, 45}}));
  EXPECT_EQ(trace.programs[1].splits[0], (Splits{{45, 15}, {10, 15}}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSplitsFromTotals), 1);

  const Trace equal = PrepareToRun(TraceOf({totals(40, 40), totals(40, 40)})).trace;
  EXPECT_TRUE(CallAt(equal, {0, 0}).even);
  EXPECT_EQ(CountOfNotes(equal.notes, NoteId::kEqualSplitsAssumed), 1);
}

TEST(Complete, APermuteLearnsItsSources) {
  std::vector<Call> calls(3, Collective(Op::kPermute, 8, 3));
  calls[0].peer = 2;
  calls[1].peer = 0;
  const Trace trace = PrepareToRun(TraceOf({{calls[0]}, {calls[1]}, {calls[2]}})).trace;
  EXPECT_EQ(CallAt(trace, {0, 0}).source, 1);
  EXPECT_FALSE(CallAt(trace, {1, 0}).source);
  EXPECT_EQ(CallAt(trace, {2, 0}).source, 0);
  EXPECT_FALSE(CallAt(trace, {2, 0}).peer);
}

TEST(Matrix, PartsAddUp) {
  EXPECT_EQ(Apportion(10, std::vector<int64_t>{1, 1, 1}), (std::vector<int64_t>{3, 3, 4}));
  EXPECT_EQ(Apportion(4, std::vector<int64_t>{0, 0}), (std::vector<int64_t>{2, 2}));
  EXPECT_EQ(Apportion(int64_t{1} << 44, std::vector<int64_t>{int64_t{1} << 44, 0}).back(), 0);
}

}  // namespace
}  // namespace commreplay
