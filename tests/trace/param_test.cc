#include "trace/export/param.h"
#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

// An entry of four floats.
std::string Entry(const std::string& comms, const std::string& more = "") {
  return R"({"comms": ")" + comms + R"(", "in_msg_size": 4, "out_msg_size": 4, "dtype": "Float")" +
         (more.empty() ? "" : ", " + more) + "}";
}

std::string ListOf(const std::vector<std::string>& entries) {
  std::string text;
  for (const std::string& entry : entries) text += (text.empty() ? "[" : ",\n") + entry;
  return text + "]";
}

Trace ReadRank0(const std::vector<std::string>& entries) {
  return ReadFiles({{"0.json", ListOf(entries)}});
}

template <typename Field>
std::vector<Field> Column(const Trace& trace, Field Call::*field, int32_t rank_index = 0) {
  std::vector<Field> values;
  for (const Call& call : CallsOf(trace, trace.ranks[rank_index])) values.push_back(call.*field);
  return values;
}

using Numbers = std::vector<Maybe<int32_t>>;

TEST(Param, BothSpellingsOfTheKeysGiveTheSameTrace) {
  const Trace trace = ReadRank0({R"({"comms": "all_gather_base", "in_msg_size": 6, "dtype": "Long",
      "out_msg_size": 12, "world_size": 2, "startTime_ns": 500, "markers": ["## step 3 ##", "a"]})"});
  EXPECT_EQ(trace, ReadFiles({{"0.json", "\xEF\xBB\xBF\r\n" + ListOf({R"({"COMMS": "AllGather",
      "inMsgSize": 6, "outMsgSize": 12.0, "dtype": "int64", "worldSize": 2, "startTimeNs": 499.9,
      "markerStack": ["## step 3 ##", "a"], "seqnum": 9})"})}}));
  EXPECT_EQ(trace.world_size, 2);
  EXPECT_EQ(trace.programs[0].calls, std::vector{(Call{.op = Op::kAllGather,
                                                       .dtype = Dtype::kInt64,
                                                       .in_bytes = 48,
                                                       .out_bytes = 96,
                                                       .step = 3,
                                                       .block = 2})});
  EXPECT_EQ(trace.ranks[0].times, std::vector{CallTime{.start_ns = 500}});
  EXPECT_EQ(trace.clock, Clock::kNone);
}

TEST(Param, TransfersOnAnUndeclaredGroupOfTwoKeepTheirPeers) {
  std::vector<NamedContents> files;
  for (int rank = 0; rank < 4; ++rank) {
    const std::string ends = R"("world_size": 2, "src_rank": )" + std::to_string(rank % 2) +
                             R"(, "dst_rank": )" + std::to_string(rank % 2 + 2);
    files.push_back(
        {std::to_string(rank) + ".json", ListOf({Entry("all_reduce", R"("world_size": 4)"),
                                                 Entry(rank < 2 ? "send" : "recv", ends)})});
  }
  const Trace trace = PrepareToRun(ReadFiles(files)).trace;
  const RankTrace& rank = trace.ranks[1];
  EXPECT_EQ(GroupOf(trace, rank, CallsOf(trace, rank)[1]).members, (std::vector{1, 3}));
}

TEST(Param, SplitsInRowsAreNoted) {
  const Trace trace = ReadRank0({Entry("all_to_allv", R"("in_split": [0, 2], "out_split": [])")});
  EXPECT_EQ(trace.programs[0].splits[0].send_bytes, (std::vector<int64_t>{0, 16}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSplitsCountRows), 1);
}

TEST(Param, AWaitFindsItsCallByRequestAndGroup) {
  const Trace trace = ReadRank0(
      {Entry("all_reduce", R"("req": 0, "pg_id": 1, "global_ranks": [0, 1])"),
       Entry("all_reduce", R"("req": 0, "pg_id": 2, "global_ranks": [0, 2])"),
       Entry("all_reduce", R"("req": [1, false])"), R"({"comms": "wait", "req": 0, "pg_id": 1})",
       R"({"comms": "wait", "req": [1, false]})", R"({"comms": "wait", "req": 77})",
       Entry("isend", R"("src_rank": 0, "dst_rank": 1)"), R"({"comms": "barrier"})"});
  EXPECT_EQ(Column(trace, &Call::wait_after), (Numbers{2, {}, 0, 1, {}}));
}

TEST(Param, BatchedTransfersAreIssuedWhereTheBatchIs) {
  const Trace trace =
      ReadRank0({Entry("isend", R"("src_rank": 0, "dst_rank": 1, "use_batch": true)"),
                 R"({"comms": "barrier", "world_size": 2})",
                 Entry("irecv", R"("src_rank": 1, "dst_rank": 0, "use_batch": 1)"),
                 R"({"comms": "batch_isend_irecv"})",
                 Entry("send", R"("src_rank": 0, "dst_rank": 1, "use_batch": true)")});
  EXPECT_EQ(Column(trace, &Call::op), (std::vector{Op::kBarrier, Op::kSend, Op::kRecv, Op::kSend}));
  EXPECT_EQ(Column(trace, &Call::coalesced), (Numbers{{}, 0, 0, 1}));
  EXPECT_EQ(Column(trace, &Call::in_bytes), (std::vector<Maybe<int64_t>>{{}, 16, {}, 16}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnclosedBatch), 1);
}

TEST(Param, RootsAndPeersAreRanksOfTheJob) {
  const Trace trace =
      ReadFiles({{"3.json", ListOf({R"({"comms": "init", "pg_id": 5, "global_ranks": [1, 3]})",
                                    Entry("broadcast", R"("pg_id": 5, "world_size": 2, "root": 3)"),
                                    Entry("recv", R"("pg_id": 5, "src_rank": 1, "dst_rank": 3)"),
                                    Entry("reduce", R"("pg_id": 6, "world_size": 2, "root": 3)"),
                                    Entry("reduce", R"("world_size": 4, "root": 3)")})}});
  EXPECT_EQ(Column(trace, &Call::peer), (Numbers{1, 0, {}, 3}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kPeersUnplaced), 1);
}

TEST(Param, OneFileMayServeEveryRank) {
  const std::string file = ListOf({Entry("all_reduce", R"("world_size": 3, "req": 1)"),
                                   Entry("send", R"("src_rank": 0, "dst_rank": 2)"),
                                   Entry("recv", R"("src_rank": 0, "dst_rank": 2)"),
                                   Entry("all_reduce", R"("pg_id": 1, "global_ranks": [1, 2])"),
                                   R"({"comms": "wait", "req": 1})"});
  const Trace trace = ReadFiles({{"job.json", file}});
  ASSERT_EQ(trace.ranks.size(), 3);
  EXPECT_EQ(Column(trace, &Call::wait_after, 0), (Numbers{1, {}}));
  EXPECT_EQ(Column(trace, &Call::wait_after, 2), (Numbers{2, {}, {}}));
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 3);

  const Trace copies = ReadFiles({{"0.json", file}, {"1.json", file}, {"2.json", file}});
  EXPECT_EQ(copies.programs, trace.programs);
  EXPECT_EQ(CountOfNotes(copies.notes, NoteId::kOtherRanksEntries), 5);
}

TEST(Param, RanksThatAFileDoesNotNameShareOneProgram) {
  const Trace trace =
      ReadFiles({{"job.json", ListOf({Entry("all_reduce", R"("world_size": 1000)"),
                                      Entry("all_reduce", R"("pg_id": 1, "world_size": 1)"),
                                      Entry("send", R"("src_rank": 7, "dst_rank": 500)"),
                                      Entry("recv", R"("src_rank": 7, "dst_rank": 500)")})}});
  ASSERT_EQ(trace.ranks.size(), 1000);
  EXPECT_EQ(trace.programs.size(), 3);
  EXPECT_EQ(CountCalls(trace), 2002);
  EXPECT_EQ(Column(trace, &Call::peer, 500), (Numbers{{}, {}, 7}));
  EXPECT_EQ(trace.groups[trace.ranks[999].groups[1]].members, std::vector{999});
}

TEST(Param, SplitsMayBeElementsRowsEmptyOrAbsent) {
  const Trace trace =
      ReadRank0({Entry("all_to_allv", R"("in_split": [1, 3], "out_split": [])"),
                 Entry("all_to_all_single", R"("in_split": [0, 2], "out_split": [1, 1])"),
                 Entry("all_to_allv", R"("in_split": [], "out_split": [])"), Entry("all_to_all"),
                 Entry("all_to_allv")});
  EXPECT_EQ(trace.world_size, 2);
  EXPECT_EQ(trace.programs[0].splits, (std::vector<Splits>{{{4, 12}, {8, 8}}, {{0, 16}, {8, 8}}}));
  EXPECT_EQ(Column(trace, &Call::even), (std::vector{false, false, true, true, false}));
}

TEST(Param, ComputeStaysOnItsSideOfAWait) {
  const std::string start = Entry("all_reduce", R"("req": 1)");
  const std::string wait = R"({"comms": "wait", "req": 1})";
  const auto compute = [](int us) {
    return R"({"compute": "gemm", "latency_us": )" + std::to_string(us) + "}";
  };
  const Trace trace = ReadRank0({start, compute(1), wait, compute(2), Entry("all_reduce"),
                                 compute(3), start, compute(4), wait, compute(5)});
  using Times = std::vector<int64_t>;
  EXPECT_EQ(ReadyTimesNs(trace), (Times{0, 3000, 6000, 15'000}));
  EXPECT_EQ(ReadyTimesNs(trace, 10'000), (Times{0, 12'000, 25'000, 40'000}));

  const Trace between = ReadRank0({start, Entry("all_reduce"), compute(6), wait, start});
  EXPECT_EQ(ReadyTimesNs(between, 1000), (Times{0, 0, 7000, 8000}));
}

TEST(Param, ComputeBeforeAnotherRanksCallIsKept) {
  const Trace trace =
      ReadFiles({{"all.json", ListOf({R"({"compute": "gemm", "latency_us": 2})",
                                      Entry("send", R"("src_rank": 1, "dst_rank": 0)"),
                                      Entry("recv", R"("src_rank": 1, "dst_rank": 0)")})}});
  for (const int32_t rank : {0, 1}) {
    EXPECT_EQ(ReadyTimesNs(trace, 0, rank).front(), 2000);
  }
}

TEST(Param, WhatIsNotACallIsCounted) {
  const Trace trace = ReadRank0(
      {R"({"compute": "gemm", "mm_dim": 64})", R"({"compute": "gemm", "latency_us": 2.5})",
       Entry("incast"), Entry("incast"), Entry("all_gather_object", R"("latency_us": 7)")});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedComputeEntries), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnknownOp, "incast"), 2);
  EXPECT_EQ(ReadyTimesNs(trace).front(), 2500);
  EXPECT_EQ(trace.ranks[0].times[0].duration_ns, 7000);
  EXPECT_EQ(trace.clock, Clock::kHost);
}

TEST(Param, ABadEntryIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> entries = {
      {R"({"comms": "all_reduce", "in_msg_size": -1, "dtype": "float"})", "in_msg_size"},
      {R"({"comms": "all_reduce", "in_msg_size": 4e18, "dtype": "double"})", "in_msg_size"},
      {R"({"comms": "all_reduce", "in_msg_size": 4})", "dtype"},
      {R"({"comms": "all_reduce", "in_msg_size": 4, "dtype": "flaot"})", "flaot"},
      {R"({"comms": "all_reduce", "dtype": "float"})", "in_msg_size"},
      {Entry("all_to_allv", R"("in_split": [1, 2], "out_split": [2, 2])"), "add up to 3"},
      {Entry("all_to_allv", R"("in_split": [1, 3], "world_size": 4)"), "the group has 4 ranks"},
      {Entry("all_reduce", R"("world_size": 0)"), "world_size"},
      {R"({"markers": []})", "comms"},
      {"7", "object"}};
  for (const auto& [entry, cause] : entries) {
    const std::vector<std::string> file = {Entry("all_reduce"), entry};
    EXPECT_TRUE(Mentions(ErrorOf([&] { ReadRank0(file); }), {"0.json", "line 2", cause}));
  }
  EXPECT_TRUE(Mentions(ErrorOf([] {
                         ReadRank0(
                             {Entry("reduce", R"("pg_id": 1, "global_ranks": [0, 2], "root": 1)")});
                       }),
                       {"0.json", "rank 1", "not in"}));
}

TEST(Param, ADamagedFileIsNotMistakenForABystander) {
  const std::string whole = ListOf({Entry("all_reduce"), Entry("all_reduce")});
  const std::string cut = whole.substr(0, whole.size() - 9);
  for (const std::string& damaged :
       {cut, "My trace\n" + whole, std::string("[{'comms': 'barrier'}]")}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] {
                           ReadFiles({{"0.json", whole}, {"1.json", damaged}});
                         }),
                         {"1.json", "line"}));
  }
  EXPECT_EQ(CountCalls(ReadFiles({{"0.json", cut}}, {.salvage = true})), 1);
}

TEST(Param, IsWrittenInNamesAndTypesThatParamKnows) {
  Call gather = Collective(Op::kAllGather, 8, 2, 1);
  gather.dtype = Dtype::kInt64;
  gather.wait_after = 1;
  Call cast = Collective(Op::kBroadcast, 3, 2, 1);
  cast.dtype = Dtype::kFloat8E4m3;
  const TempFolder folder;
  Notes notes;
  WriteParam(TraceOf({{}, {gather, cast}, {gather, cast}}, {{{0}, {1, 2}}}), folder.path(), notes);
  EXPECT_EQ(ContentsOf(folder.PathOf("2.json")),
            R"([
  {"comms": "init", "pg_id": 0, "world_size": 3, "global_ranks": [0, 1, 2]},
  {"comms": "init", "pg_id": 1, "world_size": 1, "global_ranks": [0]},
  {"comms": "init", "pg_id": 2, "world_size": 2, "global_ranks": [1, 2]},
  {"comms": "all_gather_base", "in_msg_size": 1, "out_msg_size": 2, "dtype": "long", "pg_id": 2, "world_size": 2, "req": 0},
  {"comms": "broadcast", "in_msg_size": 3, "out_msg_size": 3, "dtype": "byte", "exact_dtype": "float8_e4m3", "root": 1, "pg_id": 2, "world_size": 2, "req": 1},
  {"comms": "wait", "req": 0}
]
)");
  EXPECT_EQ(CountOfNotes(notes, NoteId::kParamLacksType), 2);
  EXPECT_TRUE(Mentions(
      ErrorOf([&] { WriteParam(TraceOf({{Call{.op = Op::kReduce}}}), folder.path(), notes); }),
      {"rank 0, call 0", "size"}));
}

TEST(Param, WhatParamCannotRunIsCounted) {
  Call reduce = Collective(Op::kReduce, 8, 2, 1);
  Call to_rank_0 = reduce;
  reduce.peer = 1;
  to_rank_0.peer = 0;
  const Call cast = Collective(Op::kBroadcast, 8, 2, 1);
  const TempFolder folder;
  Notes notes;
  WriteParam(TraceOf({{reduce, to_rank_0, cast, SendTo(1, 8, 1)},
                      {reduce, to_rank_0, cast, RecvFrom(0, 8, 1)}},
                     {{{0, 1}}}),
             folder.path(), notes);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kParamRootIsZero), 2);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kParamLacksBroadcast), 2);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kParamMayHangOnTransfers), 2);
}

}  // namespace
}  // namespace commreplay
