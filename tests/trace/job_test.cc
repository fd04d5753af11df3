#include "trace/formats/common/job.h"

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/formats/common/members.h"

namespace commreplay {
namespace {

RankRecording FileOf(std::string path, Maybe<int32_t> rank = {}, Group group = {}) {
  return {.path = std::move(path),
          .rank = rank,
          .program = {{Collective(Op::kAllReduce, 8, 1)}},
          .groups = {std::move(group)}};
}

TEST(Assemble, RanksComeFromContentsOrElseNames) {
  const Trace trace = Assemble({{FileOf("b/rank-3.json"), FileOf("b/rank-9.json", 1)}}, {});
  ASSERT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(trace.ranks[0].rank, 1);
  EXPECT_EQ(trace.ranks[1].rank, 3);
  EXPECT_EQ(trace.world_size, 4);
  EXPECT_EQ(trace.programs.size(), 1);
}

TEST(Assemble, TwoFilesOfOneRankAreBothNamed) {
  const Recording recording{{FileOf("0.json", 0), FileOf("1.json", 0)}};
  EXPECT_TRUE(Mentions(ErrorOf([&] { Assemble(recording, {}); }),
                       {"0.json", "1.json", "--rank-from-name"}));
  EXPECT_EQ(Assemble(recording, {.rank_from_name = true}).ranks[1].rank, 1);
}

TEST(Assemble, FilesOfTwoJobsAreRefused) {
  Recording recording{{FileOf("a", 0), FileOf("b", 1)}};
  recording.ranks[0].world_size = 2;
  recording.ranks[1].world_size = 8;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Assemble(recording, {}); }), {"2 ranks", "one of 8"}));
}

TEST(Assemble, AProcessIdIsNoRank) {
  const Group pair{.size = 2};
  Recording recording{{FileOf("et_41230.json", {}, pair), FileOf("et_41231.json", {}, pair)}};
  const auto error = [&] { return ErrorOf([&] { Assemble(recording, {}); }); };
  EXPECT_TRUE(Mentions(error(), {"et_41231.json: its name gives", "2 ranks", "rank-0.json"}));
  EXPECT_EQ(Assemble(recording, {.rank_from_name = true}).world_size, 41232);
  recording.ranks[0].world_size = 2;
  EXPECT_TRUE(Mentions(error(), {"its name gives rank 41230", "has 2 ranks", "rank-0.json"}));

  const Trace alone = Assemble({{FileOf("et_41230.json", {}, pair)}}, {});
  EXPECT_EQ(alone.world_size, 2);
  EXPECT_EQ(CountOfNotes(alone.notes, NoteId::kRankAssumed), 1);
}

TEST(Assemble, ASizeThatRestsOnABareNumberIsNoted) {
  const auto notes = [](const char* second) {
    return Assemble({{FileOf("0.json"), FileOf(second)}}, {}).notes;
  };
  EXPECT_EQ(CountOfNotes(notes("9.json"), NoteId::kJobSizeFromName, "10 ranks"), 1);
  EXPECT_TRUE(notes("1.json").entries().empty());
  EXPECT_TRUE(notes("rank-4095.json").entries().empty());
}

TEST(Assemble, OneRankListsTheMembersForAnother) {
  const Trace trace =
      Assemble({{FileOf("a", 1, StridedGroup("g", 1, 2, 2)), FileOf("b", 3, {"g", 2})}}, {});
  EXPECT_EQ(trace.ranks[0].groups, trace.ranks[1].groups);
}

TEST(Assemble, ARankOutsideItsGroupIsRefused) {
  const Recording recording{{FileOf("odd.json", 2, StridedGroup("g", 0, 1, 2))}};
  EXPECT_TRUE(Mentions(ErrorOf([&] { Assemble(recording, {}); }), {"odd.json", "not a member"}));
}

TEST(ResolveJob, APeerCountsTowardsTheSize) {
  Recording recording{{FileOf("0.json"), FileOf("1.json")}};
  recording.ranks[1].least_world_size = 4;
  EXPECT_EQ(Assemble(recording, {}).groups[0].size, 4);
}

TEST(ResolveJob, OneFileGivesTheSizeOnlyIfItsGroupsSpanTheJob) {
  Recording recording{{FileOf("0.json", 0, StridedGroup("g", 0, 2, 2))}};
  EXPECT_FALSE(ResolveJob(recording, {}).size_is_known);
  recording.groups_span_job = true;
  const ResolvedJob job = ResolveJob(recording, {});
  EXPECT_EQ(SizeOf({}, job), 3);
  EXPECT_FALSE(job.size_is_stated);
}

TEST(ResolveJob, AFileIsTheOnlyRankInAllItsGroups) {
  Recording recording{{FileOf("trace.json", {}, StridedGroup("row", 2, 1, 2))}};
  RankRecording& file = recording.ranks[0];
  const int32_t column = GroupSlot(file, StridedGroup("column", 1, 2, 2));
  file.program.calls.push_back(Collective(Op::kAllReduce, 8, 2, column));
  const Trace trace = Assemble(recording, {});
  EXPECT_EQ(trace.ranks[0].rank, 3);
  EXPECT_EQ(trace.notes.Count(NoteId::kRankAssumed), 0);
}

TEST(ResolveJob, PositionsGiveMembers) {
  Recording recording{{FileOf("a", 0, {"g", 2}), FileOf("b", 5, {"g", 2})}};
  recording.ranks[0].hints = {{.position = 1}};
  recording.ranks[1].hints = {{.position = 0}};
  EXPECT_EQ(Assemble(recording, {}).groups[0].members, (std::vector{5, 0}));
}

TEST(GuessStride, IsTheNarrowestForPositionsAndTheWidestForRanksAlone) {
  const auto stride = [](const std::vector<RankInGroup>& users, bool in_one_group = true) {
    return GuessStride(users, in_one_group, /*group_size=*/4, /*job_size=*/32).value_or(0);
  };
  EXPECT_EQ(stride({{9, 1}}), 0);  // Neighbours fit too.
  EXPECT_EQ(stride({{8, 1}}), 8);
  EXPECT_EQ(stride({{1}, {9}}), 8);
  EXPECT_EQ(stride({{1}, {5}}), 4);
  EXPECT_EQ(stride({{1}, {9}}, /*in_one_group=*/false), 0);
  EXPECT_EQ(stride({{1}, {8}}), 0);
}

TEST(GroupSlot, FindsGroupsThatAReaderAppended) {
  RankRecording rank{.groups = {{"a", 2}}};
  EXPECT_EQ(GroupSlot(rank, {"a", 4}), 1);
  rank.groups.push_back({"b"});
  EXPECT_EQ(GroupSlot(rank, {"b"}), 2);
  EXPECT_EQ(GroupSlot(rank, {"a", 2}), 0);
  EXPECT_EQ(GroupSlot(rank, {"a", 4}), 1);
}

}  // namespace
}  // namespace commreplay
