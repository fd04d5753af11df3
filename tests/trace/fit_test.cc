#include "trace/transform/fit.h"

#include <set>

#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/matrix.h"
#include "trace/fill/schedule.h"
#include "trace/generate/llm.h"
#include "trace/generate/sweep.h"
#include "trace/transform/rebalance.h"

namespace commreplay {
namespace {

Trace AllRun(const std::vector<Call>& calls, int32_t ranks,
             const std::vector<Partition>& partitions = {}) {
  return TraceOf(std::vector(ranks, calls), partitions);
}

// One all_to_all of floats.
Trace Exchange(const ElementMatrix& matrix) {
  Trace trace = AllRun({}, static_cast<int32_t>(matrix.size()));
  trace.programs.resize(matrix.size());
  for (RankTrace& rank : trace.ranks) {
    rank.program = rank.rank;
    Program& program = trace.programs[rank.rank];
    program.calls.push_back({.op = Op::kAllToAll, .dtype = Dtype::kFloat32});
    SetSplits(SplitsOfMember(matrix, rank.rank, Dtype::kFloat32), program.calls[0], program);
  }
  return trace;
}

using Members = std::set<std::vector<int32_t>>;

Members MembersInSlot(const Trace& trace, int32_t slot) {
  Members members;
  for (const RankTrace& rank : trace.ranks) members.insert(trace.groups[rank.groups[slot]].members);
  return members;
}

TEST(Fit, EveryOpKeepsItsSize) {
  const auto calls = [](int32_t ranks) {
    std::vector<Call> all = {Collective(Op::kBarrier, 0, ranks)};
    for (const Op op : {Op::kAllReduce, Op::kBroadcast, Op::kReduce}) {
      all.push_back(Collective(op, 960, ranks));
    }
    for (const Op op :
         {Op::kAllGather, Op::kReduceScatter, Op::kAllToAll, Op::kGather, Op::kScatter}) {
      all.push_back(Collective(op, 960 / ranks, ranks));
    }
    return all;
  };
  for (const int32_t ranks : {1, 3, 20}) {
    const Trace fitted = FitToRanks(AllRun(calls(8), 8), ranks);
    EXPECT_EQ(fitted.programs, AllRun(calls(ranks), ranks).programs);
    EXPECT_EQ(fitted.groups, AllRun({}, ranks).groups);
    EXPECT_EQ(CountOfNotes(fitted.notes, NoteId::kFittedToRanks), 1);
  }
}

TEST(Fit, NoSizeShrinksToZero) {
  const Trace fitted = FitToRanks(
      AllRun({Collective(Op::kAllGather, 4, 2), Collective(Op::kAllGather, 0, 2)}, 2), 16);
  EXPECT_EQ(fitted.programs[0].calls,
            (std::vector{Collective(Op::kAllGather, 4, 16), Collective(Op::kAllGather, 0, 16)}));
}

TEST(Fit, ARootStaysWhereItCan) {
  Call broadcast = Collective(Op::kBroadcast, 4, 4);
  broadcast.peer = 3;
  EXPECT_EQ(FitToRanks(AllRun({broadcast}, 4), 9).programs[0].calls[0].peer, 3);
  EXPECT_EQ(FitToRanks(AllRun({broadcast}, 4), 2).programs[0].calls[0].peer, 1);
}

Trace GridOfFourByTwo() {
  return AllRun({Collective(Op::kAllReduce, 4, 4, 1), Collective(Op::kAllReduce, 4, 2, 2)}, 8,
                {{{0, 1, 2, 3}, {4, 5, 6, 7}}, {{0, 4}, {1, 5}, {2, 6}, {3, 7}}});
}

TEST(Fit, OnlyTheOutermostDimensionGrows) {
  const Trace fitted = FitToRanks(GridOfFourByTwo(), 12);
  EXPECT_EQ(MembersInSlot(fitted, 1), (Members{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}}));
  EXPECT_EQ(MembersInSlot(fitted, 2), (Members{{0, 4, 8}, {1, 5, 9}, {2, 6, 10}, {3, 7, 11}}));
  EXPECT_TRUE(Mentions(ErrorOf([] { FitToRanks(GridOfFourByTwo(), 10); }), {"8 or 12"}));
}

TEST(Fit, AnyDimensionShrinksAndFailingThatTheJobIsCut) {
  EXPECT_EQ(MembersInSlot(FitToRanks(GridOfFourByTwo(), 6), 1), (Members{{0, 1, 2}, {3, 4, 5}}));
  const Trace cut = FitToRanks(GridOfFourByTwo(), 5);
  EXPECT_EQ(MembersInSlot(cut, 2), (Members{{0, 4}, {1}, {2}, {3}}));
  EXPECT_EQ(CountOfNotes(cut.notes, NoteId::kGroupsShrankToOne), 1);
}

TEST(Fit, ATrainingJobGainsReplicasAndKeepsItsPipeline) {
  Llm llm{.tp = 2, .pp = 3, .dp = 2, .sharding = Sharding::kFull, .layers = 3, .microbatches = 4};
  const Trace small = GenerateLlm(llm);
  llm.dp = 8;
  EXPECT_EQ(Fingerprint(FitToRanks(small, 48)), Fingerprint(GenerateLlm(llm)));
}

TEST(Fit, ARingStaysARing) {
  const auto ring = [](int32_t ranks) {
    return GenerateSweep({.ops = {Op::kSend, Op::kPermute}, .sizes_bytes = {64}, .ranks = ranks});
  };
  for (const auto& [from, to] : {std::pair(8, 3), {8, 2}, {2, 5}, {4, 11}}) {
    EXPECT_EQ(FitToRanks(ring(from), to).programs, ring(to).programs) << from << " to " << to;
  }
}

TEST(Fit, ALonePipelineIsRepeatedOrCut) {
  const Trace pipeline =
      TraceOf({{SendTo(1, 8)}, {RecvFrom(0, 8), SendTo(2, 8)}, {RecvFrom(1, 8)}});
  const Trace twice = FitToRanks(pipeline, 6);
  EXPECT_EQ(twice.programs[twice.ranks[4].program].calls,
            (std::vector{RecvFrom(3, 8), SendTo(5, 8)}));
  const Trace cut = FitToRanks(pipeline, 2);
  EXPECT_EQ(CountCalls(cut), 2);
  EXPECT_EQ(CountOfNotes(cut.notes, NoteId::kTransfersWithoutPeer), 1);
  EXPECT_TRUE(Mentions(ErrorOf([&] { FitToRanks(pipeline, 1); }), {"multiple of 3"}));
}

TEST(Fit, AnUnevenAllToAllIsResampledAsAMatrix) {
  const ElementMatrix hot_last = {{0, 2, 2, 12}, {2, 0, 2, 12}, {2, 2, 0, 4}, {0, 0, 0, 0}};
  EXPECT_EQ(FitToRanks(Exchange(hot_last), 2).programs, Exchange({{2, 14}, {2, 2}}).programs);
  EXPECT_EQ(Resample({{2, 6}, {0, 4}}, 4),
            (ElementMatrix{{1, 1, 3, 3}, {1, 1, 3, 3}, {0, 0, 2, 2}, {0, 0, 2, 2}}));
  EXPECT_EQ(Resample({{0, 0, 0}, {0, 0, 1}, {0, 0, 0}}, 1), ElementMatrix{{1}});
  EXPECT_TRUE(Mentions(ErrorOf([&] { FitToRanks(Exchange(hot_last), 20'000); }), {"--rebalance"}));
}

TEST(Fit, AGroupOfUnknownSizeIsTheWholeJob) {
  const auto lone = [](const Call& call) {
    Trace trace = TraceOf({{call}});
    trace.groups[0] = {};
    return trace;
  };
  const Trace settled = FitToRanks(lone(Collective(Op::kAllReduce, 64, 1)), 4);
  EXPECT_EQ(PrepareToRun(settled).trace.ranks.size(), 4);
  EXPECT_EQ(CountOfNotes(settled.notes, NoteId::kUnsizedGroupsAreJob, "4 ranks"), 1);
  // The buffers show that there were eight.
  EXPECT_EQ(FitToRanks(lone(Collective(Op::kAllGather, 8, 8)), 2).programs[0].calls,
            std::vector{Collective(Op::kAllGather, 32, 2)});
}

TEST(Fit, RecordedLatenciesGiveWayToTheGapsBetweenThem) {
  Trace trace = AllRun(std::vector(2, Collective(Op::kAllReduce, 8, 2)), 2);
  trace.clock = Clock::kDevice;
  for (RankTrace& rank : trace.ranks) rank.times = {{1000, 300}, {2000, 300}};
  EXPECT_EQ(FitToRanks(trace, 2), trace);
  const Trace fitted = FitToRanks(trace, 4);
  EXPECT_TRUE(fitted.ranks[3].times.empty());
  EXPECT_EQ(fitted.clock, Clock::kNone);
  ASSERT_EQ(fitted.programs.size(), 1);
  EXPECT_EQ(ReadyTimesNs(fitted, 0, 3), (std::vector<int64_t>{0, 700, 700}));
}

TEST(Rebalance, EveryPairGetsAnEqualShareOfTheSameTotal) {
  const Trace even = RebalanceEqually(Exchange({{10, 30}, {50, 70}}));
  EXPECT_EQ(even.programs, AllRun({Collective(Op::kAllToAll, 160, 2)}, 2).programs);
  EXPECT_EQ(CountOfNotes(even.notes, NoteId::kRebalanced), 1);
  EXPECT_EQ(CountOfNotes(RebalanceEqually(even).notes, NoteId::kNothingToRebalance), 1);
  EXPECT_EQ(RebalanceEqually(Exchange({{0, 1}, {0, 0}})).programs[0].calls[0].in_bytes, 8);
}

}  // namespace
}  // namespace commreplay
