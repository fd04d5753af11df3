#include <fmt/core.h>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/pytorch/flight_recorder/pickle.h"
#include "trace/match/stall.h"

namespace commreplay {
namespace {

using namespace std::string_literals;

struct Entry {
  std::string name = "nccl:all_reduce";
  std::string group = "0";
  int collectives = 1;
  int transfers = 0;
  std::string inputs = "[[2, 4]]";
  std::string outputs = "[[2, 4]]";
  std::string state = "completed";
  std::string more;
};

// Groups "0" (ranks 0-3) and "7" (ranks 1, 3), as NCCL's dumps list them.
constexpr std::string_view kGroups = R"({"0": {"desc": "default_pg", "ranks": "[0, 1, 2, 3]"},)"
                                     R"( "7": {"desc": "pipeline", "ranks": "[1, 3]"}})";
constexpr std::string_view kGlooGroups = R"({"": {"desc": "", "name": "", "ranks": "[]"}})";

std::string Dump(const std::vector<Entry>& entries, std::string_view groups = kGroups) {
  constexpr std::string_view kTypes = R"(["Half", "Half", "Half", "Half"])";
  std::vector<std::string> items;
  for (const Entry& entry : entries) {
    items.push_back(fmt::format(
        R"({{"record_id": {}, "pg_id": 0, "process_group": ["{}", ""], "profiling_name": "{}", )"
        R"("collective_seq_id": {}, "p2p_seq_id": {}, "input_sizes": {}, "output_sizes": {}, {})"
        R"("input_dtypes": {}, "output_dtypes": {}, "state": "{}"}})",
        items.size(), entry.group, entry.name, entry.collectives, entry.transfers, entry.inputs,
        entry.outputs, entry.more, kTypes, kTypes, entry.state));
  }
  return fmt::format(R"({{"entries": [{}], "pg_config": {}, "version": "2.10"}})",
                     Join(items, ", "), groups);
}

Entry Transfer(std::string_view what, int number, const std::string& state = "completed") {
  return {
      .name = fmt::format("nccl:{}", what), .collectives = 0, .transfers = number, .state = state};
}

Trace ReadRanks(const std::vector<std::vector<Entry>>& ranks, std::string_view groups = kGroups) {
  std::vector<NamedContents> files;
  files.reserve(ranks.size());
  for (const std::vector<Entry>& entries : ranks) {
    files.push_back({fmt::format("trace_{}", files.size()), Dump(entries, groups)});
  }
  return ReadFiles(files);
}

std::span<const Call> Calls(const Trace& trace, size_t rank_index = 0) {
  return CallsOf(trace, trace.ranks.at(rank_index));
}

// One all_reduce for each letter, on the group of that name, numbered from `first`.
std::string TorchcommsDump(std::string_view groups, int first) {
  std::vector<std::string> entries;
  for (const char group : groups) {
    entries.push_back(fmt::format(
        R"({{"record_id": {0}, "collective_seq_id": {0}, "process_group": ["{1}", "nccl"], )"
        R"("profiling_name": "nccl:all_reduce", "input_sizes": [[4]], "input_dtypes": ["Half"], )"
        R"("state": "scheduled", "retired": true, "duration_ms": 0.01}})",
        first++, group));
  }
  return fmt::format(R"({{"entries": [{}], "pg_config": {{"w": {{"ranks": "[0,1]"}}, )"
                     R"("a": {{"ranks": "[0]"}}}}}})",
                     Join(entries, ", "));
}

TEST(FlightRecorder, TorchcommsNumbersBecomeTheGroupsOwn) {
  const auto last_numbers = [](std::string_view zero, int first, std::string_view one, int other) {
    const Trace trace = ReadFiles({{"trace_rank_0", TorchcommsDump(zero, first)},
                                   {"trace_rank_1", TorchcommsDump(one, other)}});
    EXPECT_EQ(trace.clock, Clock::kNone);
    EXPECT_EQ(CountUnfinished(trace), 0);
    return *Calls(trace, 0).back().sequence - *Calls(trace, 1).back().sequence;
  };
  EXPECT_EQ(last_numbers("waaww", 0, "www", 0), 0);
  EXPECT_EQ(last_numbers("waaww", 0, "ww", 0), 1);
  // The buffers have overflowed. Numbers that agree are kept; otherwise the ends are aligned.
  EXPECT_EQ(last_numbers("www", 11, "www", 10), 1);
  EXPECT_EQ(last_numbers("awaw", 30, "wwww", 14), 0);
}

TEST(FlightRecorder, TransfersWhoseClosingEntryWasOmittedHaveFinished) {
  std::string dump = Dump({Transfer("send 0->1", 1, "scheduled"),
                           Transfer("recv 0<-1", 1, "scheduled"),
                           {.state = "started"}});
  dump.replace(dump.find(R"("record_id": 2)"), 14, R"("record_id": 9)");
  EXPECT_EQ(CountUnfinished(ReadFiles({{"trace_0", dump}})), 1);
}

TEST(FlightRecorder, ReadsSizesTimesAndBarriers) {
  const Trace trace = ReadRanks({{
      {.name = "nccl:_all_gather_base", .outputs = "[[8, 4]]", .more = R"("duration_ms": 0.25, )"},
      {.name = "nccl:allreduce_coalesced",
       .collectives = 2,
       .inputs = "[[3], []]",
       .outputs = "[[3], []]"},
      {.name = "nccl:all_reduce_barrier", .collectives = 3},
      {.name = "nccl:all_to_all",
       .collectives = 4,
       .inputs = "[[1], [2], [0], [4]]",
       .outputs = "[[1], [1], [1], [1]]"},
      {.name = "nccl:sparse_magic", .collectives = 5},
  }});
  const std::span<const Call> calls = Calls(trace);
  ASSERT_EQ(calls.size(), 4);
  EXPECT_EQ(trace.world_size, 4);
  EXPECT_EQ(calls[0].in_bytes, 16);
  EXPECT_EQ(calls[0].out_bytes, 64);
  EXPECT_EQ(trace.ranks[0].times[0].duration_ns, 250'000);
  EXPECT_EQ(calls[1].in_bytes, 8);
  EXPECT_EQ(calls[1].sequence, 2);
  EXPECT_FALSE(trace.ranks[0].times[1].duration_ns);
  EXPECT_EQ(calls[2].op, Op::kBarrier);
  EXPECT_FALSE(Bytes(calls[2]));
  EXPECT_EQ(trace.programs[0].splits.at(0).send_bytes, (std::vector<int64_t>{2, 4, 0, 8}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnknownOp, "sparse_magic"), 1);
}

TEST(FlightRecorder, PeersArePositionsAndGiveTheRank) {
  const Trace trace = ReadFiles({{"dump", Dump({{.name = "nccl:recv 1<-0", .group = "7"}})}});
  EXPECT_EQ(trace.ranks[0].rank, 3);
  const Call& call = Calls(trace)[0];
  EXPECT_EQ(GroupOf(trace, trace.ranks[0], call).members[*call.peer], 1);
  EXPECT_EQ(call.out_bytes, 16);
  EXPECT_FALSE(call.in_bytes);
}

TEST(FlightRecorder, OnlyTheRootOfAScatterListsBothSides) {
  std::string others = Dump({{.name = "nccl:scatter", .inputs = "[[5]]", .outputs = "[[0]]"}});
  others.replace(others.find("Half", others.find("output_dtypes")), 4, "UNKNOWN_SCALAR");
  const Trace trace = ReadFiles(
      {{"trace_0", others},
       {"trace_2", Dump({{.name = "nccl:scatter", .inputs = "[[5]]", .outputs = "[[4, 5]]"}})}});
  for (const size_t rank_index : {0, 1}) {
    EXPECT_EQ(Calls(trace, rank_index)[0].in_bytes, 40);
    EXPECT_EQ(Calls(trace, rank_index)[0].out_bytes, 10);
  }
  EXPECT_EQ(Calls(trace, 1)[0].peer, 2);
}

TEST(FlightRecorder, ABatchTakesItsStateAndTimeFromItsLastEntry) {
  const auto end = [](int collectives) -> Entry {
    return {"nccl:coalesced",       "0", collectives, 1, "[]", "[]", "completed",
            R"("duration_ms": 2, )"};
  };
  const Entry broadcast{.name = "nccl:_broadcast_oop", .transfers = 1, .state = "scheduled"};
  const Trace trace =
      ReadRanks({{Transfer("send 0->1", 1, "scheduled"), Transfer("recv 0<-3", 1, "scheduled"),
                  end(0), broadcast, broadcast, end(1)}});
  const std::span<const Call> calls = Calls(trace);
  ASSERT_EQ(calls.size(), 4);
  EXPECT_EQ(calls[1].coalesced, 0);
  EXPECT_EQ(calls[2].coalesced, 1);
  EXPECT_EQ(CountUnfinished(trace), 0);
  EXPECT_EQ(trace.ranks[0].times[1].duration_ns, 2'000'000);
  EXPECT_FALSE(trace.ranks[0].times[2].duration_ns);
}

TEST(FlightRecorder, NumbersThatAlsoCountBatchesAreNotUsed) {
  const Trace trace =
      ReadRanks({{{}, {.name = "nccl:send 0->1", .collectives = 2}, {.collectives = 3}},
                 {{}, {.name = "nccl:recv 1<-0", .collectives = 2}, {.collectives = 3}},
                 {{}, {.collectives = 2}}});
  EXPECT_EQ(JoinCalls(trace).mismatches.count, 0);
}

TEST(FlightRecorder, GlooGroupsAreTheRanksThatUseThem) {
  const Entry world{
      .name = "gloo:all_reduce", .state = "scheduled", .more = R"("retired": true, )"};
  Entry pair = world;
  pair.group = "4";
  const Trace trace = ReadRanks({{world, pair}, {world}, {world, pair}}, kGlooGroups);
  EXPECT_EQ(GroupOf(trace, trace.ranks[0], Calls(trace)[0]).size, 3);
  EXPECT_EQ(GroupOf(trace, trace.ranks[0], Calls(trace)[1]).members, (std::vector{0, 2}));
  EXPECT_EQ(CountUnfinished(trace), 0);

  const Trace alone = ReadRanks({{world}}, kGlooGroups);
  EXPECT_FALSE(alone.groups.at(0).size);
  EXPECT_EQ(
      ReadRanks({{{.name = "gloo:all_gather", .outputs = "[[6, 8]]"}}}, kGlooGroups).world_size, 6);
}

TEST(FlightRecorder, ANumberPastTheJobsSizeIsNoRank) {
  const Entry gather{.name = "gloo:all_gather", .outputs = "[[2, 8]]"};
  const Trace trace = ReadFiles({{"run_2024.json", Dump({gather}, kGlooGroups)}});
  EXPECT_EQ(trace.world_size, 2);
  EXPECT_EQ(trace.ranks[0].rank, 0);
}

TEST(FlightRecorder, BadDumpsAreRefused) {
  const auto error = [](const std::vector<Entry>& entries) {
    return ErrorOf([&] { ReadRanks({entries}); });
  };
  EXPECT_TRUE(Mentions(error({}), {"no communication", "TORCH_FR_BUFFER_SIZE"}));
  EXPECT_TRUE(Mentions(error({{.inputs = "[[-1]]"}}), {"trace_0", "input_sizes"}));
  EXPECT_TRUE(Mentions(error({{.more = R"("duration_ms": 1e300, )"}}), {"duration_ms"}));
  EXPECT_TRUE(Mentions(error({Transfer("send 0->4", 1)}), {"peer"}));
}

TEST(FlightRecorder, AProcessIdGivesNoJobSize) {
  const std::string dump = Dump({{}}, kGlooGroups);
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"dump_41230", dump}, {"dump_41231", dump}});
                       }),
                       {"dump_41231", "process id"}));
}

std::string Advice(const std::vector<std::vector<Entry>>& ranks) {
  return ExplainStall(JoinCalls(ReadRanks(ranks)).matched).advice;
}

TEST(Stall, FollowsTheWaitsToTheRankThatWaitsForNobody) {
  const Entry stuck{.collectives = 2, .state = "started"};
  Entry recv = Transfer("recv 0<-1", 1, "scheduled");
  recv.collectives = 1;
  const Joined joined = JoinCalls(ReadRanks({{{}, recv}, {{}}, {{}, stuck}, {{}, stuck}}));
  EXPECT_EQ(joined.mismatches.count, 2);
  const Stall stall = ExplainStall(joined.matched);
  EXPECT_TRUE(Mentions(stall.advice, {"Look first at rank 1,"}));
  ASSERT_EQ(stall.waits.count, 2);
  EXPECT_TRUE(Mentions(stall.waits.listed[0], {"rank 0 waits for rank 1:", "recv"}));
  EXPECT_TRUE(Mentions(stall.waits.listed[1], {"ranks 2-3 wait for ranks 0-1:", "number 2"}));
}

TEST(Stall, TellsItsKindsApart) {
  const Entry stuck{.state = "scheduled"};
  const Entry other{.name = "nccl:broadcast", .state = "scheduled"};
  EXPECT_TRUE(Mentions(Advice({{stuck}, {}, {stuck}, {stuck}}), {"Look first at rank 1,"}));
  EXPECT_TRUE(Mentions(Advice({{stuck}, {stuck}, {stuck}}), {"no dump of rank 3"}));
  EXPECT_TRUE(Mentions(Advice({{stuck}, {stuck}, {stuck}, {stuck}}), {"network"}));
  EXPECT_TRUE(Mentions(Advice({{stuck}, {stuck}, {stuck}, {other}}), {"calls that differ"}));
  EXPECT_EQ(Advice({{stuck, {.collectives = 2}}}), "");
}

TEST(Stall, WhatLeftABufferIsNoMismatch) {
  Entry larger_send = Transfer("send 0->1", 8);
  larger_send.inputs = "[[99]]";
  const Joined joined = JoinCalls(ReadRanks({{larger_send, Transfer("send 0->1", 9)},
                                             {{.group = "7"}, Transfer("recv 1<-0", 9)},
                                             {},
                                             {}}));
  EXPECT_EQ(joined.mismatches.count, 0);
  EXPECT_EQ(joined.ragged_ends.count, 2);
}

// A pickle's opcode for a string, and the string.
std::string Text(std::string_view text) {
  return "X"s + static_cast<char>(text.size()) + "\0\0\0"s + std::string(text);
}

std::string Json(const std::string& opcodes) {
  return PickleToJson("\x80\x02" + opcodes + ".", "frames", false).json;
}

TEST(Pickle, TranslatesPlainData) {
  EXPECT_EQ(Json("](N\x88\x89K\xffM\x01\x01J\xfe\xff\xff\xff\x8a\x05\0\0\0\0\x01"
                 "G\x3f\xf8\0\0\0\0\0\0G\x7f\xf0\0\0\0\0\0\0e"s),
            "[null,true,false,255,257,-2,4294967296,1.5,null]");
  EXPECT_EQ(Json("}(" + Text("a\"") + "q\x07h\x07h\x07\x86" + Text("frames") + "]K\x01)u"),
            R"({"a\"":["a\"","a\""],"1":[]})");
  // Protocol 4, and a list that grows after it was stored.
  EXPECT_EQ(Json("\x95\0\0\0\0\0\0\0\0(]\x94\x8c\x01xah\0t"s), R"([["x"],["x"]])");
}

TEST(Pickle, RefusesWhatImportsOrCalls) {
  for (const char opcode : "cioRbPQ\x81\x82\x83\x84\x92\x93"s) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Json("N"s + opcode); }), {"offset 3", "imports or calls"}));
  }
}

TEST(Pickle, RefusesDamageAndBombs) {
  for (const char* opcodes : {"", "e", "h\x01", "NNa", "}(Nu", "NN", "N.N", "](Na", "\x01"}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Json(opcodes); }), {"damaged"})) << opcodes;
  }
  EXPECT_TRUE(Mentions(ErrorOf([] { Json("X\xff\xff\xff\xff"); }), {"ends early"}));
  EXPECT_TRUE(Mentions(ErrorOf([] {
                         Json(
                             "]q\x01h\x01"
                             "a");
                       }),
                       {"nests or repeats"}));
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\x01h\x01\x86";
  EXPECT_TRUE(Mentions(ErrorOf([&] { Json(doubling); }), {"nests or repeats"}));
}

TEST(Pickle, ADumpIsReadAndSalvagedAtAnyCut) {
  const std::string entry = "}(" + Text("profiling_name") + Text("nccl:barrier") +
                            Text("process_group") + Text("0") + Text("default_pg") + "\x86u";
  const std::string head = "\x80\x02}(" + Text("pg_config") + "}(" + Text("0") + "}(" +
                           Text("ranks") + Text("[0, 1]") + "uu" + Text("entries") + "](" + entry;
  const std::string whole = head + entry + "eu.";
  const Trace trace = ReadFiles({{"nccl_trace_rank_1", whole}});
  EXPECT_EQ(trace.ranks[0].rank, 1);
  EXPECT_EQ(CountCalls(trace), 2);
  for (size_t size = head.size(); size < whole.size(); ++size) {
    const std::vector<NamedContents> files = {{"nccl_trace_rank_1", whole.substr(0, size)}};
    EXPECT_TRUE(Mentions(ErrorOf([&] { ReadFiles(files); }), {"ends early", "--salvage"}));
    EXPECT_EQ(CountCalls(ReadFiles(files, {.salvage = true})),
              size < head.size() + entry.size() ? 1 : 2);
  }
}

TEST(Pickle, OtherPicklesInAFolderAreSkipped) {
  const Trace trace = ReadFiles({{"trace_0", Dump({{}})},
                                 {"model.pkl",
                                  "\x80\x02"
                                  "ctorch\nSize\n."}});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFilesLeftOut, "model.pkl"), 1);
}

}  // namespace
}  // namespace commreplay
