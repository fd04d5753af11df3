#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

using Ranks = std::vector<int32_t>;

struct Recorded {
  int32_t rank = 0;
  std::vector<Group> groups;
  Program program;
};

Trace PartOfJob(int32_t world_size, const std::vector<Recorded>& ranks) {
  Recording recording;
  for (const Recorded& rank : ranks) {
    recording.ranks.push_back({.path = std::to_string(rank.rank),
                               .rank = rank.rank,
                               .world_size = world_size,
                               .program = rank.program,
                               .groups = rank.groups});
  }
  return Assemble(std::move(recording), {});
}

Call AllReduce(int64_t bytes, int32_t slot = 0) {
  return Collective(Op::kAllReduce, bytes, 1, slot);
}

Ranks MembersOfCall(const Trace& trace, int32_t rank, int32_t call) {
  return GroupOf(trace, trace.ranks[rank], CallAt(trace, {rank, call})).members;
}

std::string ErrorOfRun(const Trace& trace) {
  return ErrorOf([&] { PrepareToRun(trace); });
}

// A rank of a job of 12 with tensor-parallel pairs and three stages, which are 4 ranks apart.
Recorded PipelineRank(int32_t rank) {
  const int32_t stage = rank / 4;
  Recorded recorded{rank,
                    {StridedGroup("tp", rank / 2 * 2, 1, 2), StridedGroup("pp", rank % 4, 4, 3)}};
  std::vector<Call>& calls = recorded.program.calls;
  calls.push_back(AllReduce(100 * (stage + 1)));
  if (stage > 0) calls.push_back(RecvFrom(stage - 1, 64, 1));
  if (stage < 2) calls.push_back(SendTo(stage + 1, 64, 1));
  return recorded;
}

TEST(Fill, GroupsRepeatAtTheirStride) {
  const Schedule schedule =
      PrepareToRun(PartOfJob(16, {{5,
                                   {StridedGroup("a", 4, 1, 4), StridedGroup("b", 1, 4, 2)},
                                   {{AllReduce(8), AllReduce(8, 1)}}}}));
  EXPECT_EQ(MembersOfCall(schedule.trace, 14, 0), (Ranks{12, 13, 14, 15}));
  EXPECT_EQ(MembersOfCall(schedule.trace, 14, 1), (Ranks{10, 14}));
  EXPECT_EQ(schedule.operations.size(), 4 + 8);
  EXPECT_EQ(schedule.trace.programs.size(), 1);
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kRanksFilled), 15);
}

TEST(Fill, ReplicasThatDifferKeepToTheirOwnTightGroups) {
  const auto replica = [](int32_t rank, const char* tensor, const char* data, int64_t bytes) {
    return Recorded{rank,
                    {StridedGroup(tensor, rank / 4 * 4, 1, 4), StridedGroup(data, rank % 4, 4, 2)},
                    {{AllReduce(bytes), AllReduce(8, 1)}}};
  };
  const Trace trace =
      PrepareToRun(PartOfJob(8, {replica(3, "1", "6", 40), replica(6, "2", "5", 80)})).trace;
  EXPECT_EQ(CallAt(trace, {0, 0}).in_bytes, 40);
  EXPECT_EQ(CallAt(trace, {4, 0}).in_bytes, 80);
  EXPECT_EQ(trace.ranks[7].groups[1], trace.ranks[3].groups[1]);
}

TEST(Fill, TwinGroupsStayApart) {
  const Schedule schedule =
      PrepareToRun(PartOfJob(4, {{0,
                                  {StridedGroup("a", 0, 1, 2), StridedGroup("b", 0, 1, 2)},
                                  {{AllReduce(8), AllReduce(4, 1)}}}}));
  EXPECT_EQ(schedule.trace.groups.size(), 4);
}

TEST(Fill, RanksAreFilledWithinTheirStage) {
  const Trace trace =
      PrepareToRun(PartOfJob(12, {PipelineRank(3), PipelineRank(4), PipelineRank(9)})).trace;
  for (int32_t rank = 0; rank < 12; ++rank) {
    EXPECT_EQ(trace.programs[trace.ranks[rank].program], PipelineRank(rank).program) << rank;
  }
}

TEST(Fill, AMissingStageNamesTheRanksToProfile) {
  const Trace trace = PartOfJob(12, {PipelineRank(1)});
  EXPECT_TRUE(Mentions(ErrorOfRun(trace), {"ranks 5, 9", "--ops"}));
  EXPECT_EQ(PrepareToRun(Select(trace, {.ops = {Op::kAllReduce}})).operations.size(), 6);
}

TEST(Fill, AMiddleStageIsNoRing) {
  EXPECT_TRUE(Mentions(ErrorOfRun(PartOfJob(12, {PipelineRank(4)})), {"ranks 0, 8"}));
}

TEST(Fill, PeersInTheWholeJobMoveWithTheRank) {
  const Trace far =
      PrepareToRun(PartOfJob(8, {{0, {{}}, {{SendTo(4, 8)}}}, {5, {{}}, {{RecvFrom(1, 8)}}}}))
          .trace;
  EXPECT_EQ(CallAt(far, {3, 0}), SendTo(7, 8));
  const Trace near =
      PrepareToRun(PartOfJob(8, {{0, {{}}, {{SendTo(1, 8)}}}, {1, {{}}, {{RecvFrom(0, 8)}}}}))
          .trace;
  EXPECT_EQ(CallAt(near, {7, 0}), RecvFrom(6, 8));
}

TEST(Fill, StagesJoinedByGroupsOfTwo) {
  const Group first = StridedGroup("0:2", 0, 2, 2);
  const Group second = StridedGroup("2:4", 2, 2, 2);
  const Trace trace =
      PrepareToRun(PartOfJob(6, {{0, {first}, {{SendTo(1, 8)}}},
                                 {2, {first, second}, {{RecvFrom(0, 8), SendTo(1, 8, 1)}}},
                                 {4, {second}, {{RecvFrom(0, 8)}}}}))
          .trace;
  EXPECT_EQ(MembersOfCall(trace, 3, 0), (Ranks{1, 3}));
  EXPECT_EQ(MembersOfCall(trace, 5, 0), (Ranks{3, 5}));
}

TEST(Fill, ARingExchangeRotates) {
  Program ring{{SendTo(1, 8), RecvFrom(3, 8)}};
  for (Call& call : ring.calls) call.coalesced = 0;
  const Trace trace = PrepareToRun(PartOfJob(4, {{0, {{}}, ring}})).trace;
  EXPECT_EQ(CallAt(trace, {3, 0}).peer, 0);
  EXPECT_EQ(CallAt(trace, {3, 1}).peer, 2);
}

TEST(Fill, CopiesAbsorbTheRecordedRanksSplits) {
  const Splits recorded{{10, 50, 0}, {10, 5, 5}};
  const Program program{{{.op = Op::kAllToAll, .in_bytes = 60, .out_bytes = 20, .splits = 0}},
                        {recorded}};
  const Trace trace =
      PrepareToRun(PartOfJob(6, {{0, {StridedGroup("ep", 0, 1, 3)}, program}})).trace;
  const auto splits = [&](int32_t rank) {
    return trace.programs[trace.ranks[rank].program].splits.at(0);
  };
  EXPECT_EQ(splits(0), recorded);
  for (int32_t from = 0; from < 3; ++from) {
    EXPECT_EQ(splits(from + 3), splits(from));
    for (int32_t to = 0; to < 3; ++to)
      EXPECT_EQ(splits(from).send_bytes[to], splits(to).recv_bytes[from]);
  }
}

TEST(Fill, CopiesAbsorbTheRecordedRanksTotals) {
  const Program program{{{.op = Op::kAllToAll, .in_bytes = 400, .out_bytes = 200}}};
  const Trace trace = PrepareToRun(PartOfJob(3, {{1, {{}}, program}})).trace;
  EXPECT_EQ(CallAt(trace, {1, 0}).in_bytes, 400);
  EXPECT_EQ(CallAt(trace, {1, 0}).out_bytes, 200);
  EXPECT_EQ(CallAt(trace, {0, 0}).in_bytes, 250);
  EXPECT_EQ(CallAt(trace, {0, 0}).out_bytes, 350);
}

TEST(Fill, RanksOutsideEveryTileMakeNoCallsOnOne) {
  const Trace trace =
      PrepareToRun(
          PartOfJob(7, {{0, {StridedGroup("", 0, 1, 3), {}}, {{AllReduce(8), AllReduce(4, 1)}}}}))
          .trace;
  EXPECT_EQ(CallsOf(trace, trace.ranks[5]).size(), 2);
  EXPECT_EQ(CallsOf(trace, trace.ranks[6]).size(), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kLeftoverRanksIdle), 1);
}

TEST(Fill, UnrecordedMembersAreEvenlySpaced) {
  const Group sized{.name = "7", .size = 4};
  const Trace lone = PrepareToRun(PartOfJob(8, {{5, {sized}, {{AllReduce(8)}}}})).trace;
  EXPECT_EQ(MembersOfCall(lone, 5, 0), (Ranks{4, 5, 6, 7}));
  EXPECT_EQ(CountOfNotes(lone.notes, NoteId::kMembersAssumed), 1);
  const Trace pair =
      PrepareToRun(PartOfJob(8, {{1, {sized}, {{AllReduce(8)}}}, {7, {sized}, {{AllReduce(8)}}}}))
          .trace;
  EXPECT_EQ(MembersOfCall(pair, 1, 0), (Ranks{1, 3, 5, 7}));
}

TEST(Fill, AnUnknownGroupSizeAsksForTheRanks) {
  Recording recording{{{.path = "trace.json", .program = {{AllReduce(8)}}, .groups = {{}}}}};
  EXPECT_TRUE(Mentions(ErrorOfRun(Assemble(recording, {})), {"--ranks N"}));
}

TEST(Fill, AnUnrecordedPeerIsKnownOnlyInAPair) {
  Call send = SendTo(0, 8);
  Call recv = RecvFrom(0, 8);
  send.peer = recv.peer = {};
  EXPECT_EQ(CallAt(PrepareToRun(TraceOf({{send}, {recv}})).trace, {0, 0}).peer, 1);
  EXPECT_TRUE(
      Mentions(ErrorOfRun(TraceOf({{send}, {recv}, {}})), {"peer was not recorded", "--ops"}));
}

TEST(Fill, AFaultOfTheFillingIsNotBlamedOnTheJob) {
  const Trace trace = PartOfJob(4, {{0, {StridedGroup("a", 0, 2, 2)}, {{AllReduce(8)}}},
                                    {1, {StridedGroup("b", 0, 1, 2)}, {}},
                                    {3, {StridedGroup("c", 2, 1, 2)}, {{AllReduce(8)}}}});
  EXPECT_TRUE(Mentions(ErrorOfRun(trace), {"cannot be filled in", "rank 2"}));
}

}  // namespace
}  // namespace commreplay
