#include <fmt/core.h>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/match/matched_trace.h"

namespace commreplay {
namespace {

struct Record {
  std::string id = "0xa";
  int rank = 0;
  int size = 2;
  int pid = 10;
  int dumped_us = 0;
  std::string op = "AllReduce";
  int number = 0;
  int time_us = 5;
  std::string source = "kernel_gpu";
};

std::string Line(const Record& record) {
  const bool is_transfer = record.op == "Send" || record.op == "Recv";
  return fmt::format(
      R"({{"header":{{"id":"{1}","rank":{2},"n_ranks":{3}}},"later":1,)"
      R"("metadata":{{"hostname":"n","pid":{4},"dump_timestamp_us":{5}}},)"
      R"("{0}_perf":{{"{0}":"{6}","{0}_sn":{7},"{0}_msg_size_bytes":1000,"{0}_exec_time_us":{8},)"
      R"("{0}_timing_source":"{9}","{0}_busbw_gbs":99{10}}}}})"
      "\n",
      is_transfer ? "p2p" : "coll", record.id, record.rank, record.size, record.pid,
      record.dumped_us, record.op, record.number, record.time_us, record.source,
      is_transfer ? R"(,"p2p_peer":1)" : "");
}

Trace Read(const std::string& lines, const ReadOptions& options = {}) {
  return ReadFiles({{"n-pid10.log", lines}}, options);
}

TEST(NcclInspector, SizesAreOneShare) {
  const Trace trace = Read(Line({.op = "ReduceScatter"}) + Line({.op = "All2All"}) +
                           Line({.dumped_us = 1, .op = "Send"}) +
                           Line({.dumped_us = 1, .op = "Recv", .number = 1}));
  const std::span<const Call> calls = CallsOf(trace, trace.ranks[0]);
  ASSERT_EQ(calls.size(), 4);
  EXPECT_EQ(calls[0].in_bytes, 2000);
  EXPECT_EQ(calls[0].out_bytes, 1000);
  EXPECT_EQ(calls[0].dtype, Dtype::kUnknown);
  EXPECT_EQ(calls[1].op, Op::kAllToAll);
  EXPECT_EQ(calls[2].peer, 1);
  EXPECT_EQ(calls[3].coalesced, 0);
}

TEST(NcclInspector, TwoRunsInAFolderAreNotOneJob) {
  const auto run = [](const std::string& id, int first_pid, int start_us) {
    std::string lines;
    for (const int number : {0, 1}) {
      for (const int rank : {0, 1}) {
        lines += Line({.id = id,
                       .rank = rank,
                       .pid = first_pid + rank,
                       .dumped_us = start_us + 100 * number,
                       .number = number});
      }
    }
    return lines;
  };
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(run("0xa", 10, 0) + run("0xb", 20, 900)); }),
                       {"process 10", "process 21", "two runs", "--salvage"}));
  EXPECT_EQ(Read(run("0xa", 10, 0) + run("0xb", 20, 50)).world_size, 4);
}

TEST(NcclInspector, ASizeOfUint8IsPrintedAsItsNegative) {
  const auto with_size = [](std::string_view size) {
    std::string line = Line({});
    return line.replace(line.find("1000"), 4, size);
  };
  const Trace trace = Read(with_size("18446744073709486080"));
  EXPECT_EQ(CallsOf(trace, trace.ranks[0])[0].in_bytes, 65536);
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { Read(with_size("9300000000000000000")); }), {"coll_msg_size_bytes"}));
}

TEST(NcclExampleProfiler, IsNamedForWhatItIs) {
  const std::string dump =
      R"([{"name": "AllReduce", "cat": "COLL", "ph": "b", "id": 0, "pid": 1, "tid": 1, "ts": 1.0,)"
      R"( "args": {"SeqNum": 0, "CommHash": 1, "Rank": 1, "Count": 256}}, {}])";
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"dump_1_1.json", dump}});
                       }),
                       {"dump_1_1.json", "example profiler plugin"}));
  EXPECT_EQ(ReadFiles({{"dump_1_1.json", dump}, {"n.log", Line({})}}).ranks.size(), 1);
}

TEST(NcclInspector, AZeroedStretchIsRefused) {
  const std::string lines = Line({}) + std::string(512, '\0') + Line({.number = 3});
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(lines); }), {"line 2", "zero bytes"}));
}

TEST(NcclInspector, OnlyKernelTimesAreDeviceTimes) {
  const std::string on_host = Line({.number = 1, .source = "kernel_cpu"});
  const Trace trace = Read(Line({}) + on_host + Line({.number = 2, .time_us = 0}));
  EXPECT_EQ(trace.clock, Clock::kDevice);
  EXPECT_EQ(trace.ranks[0].times, (std::vector<CallTime>{{.duration_ns = 5000}, {}, {}}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedCalls), 2);
  EXPECT_EQ(Read(on_host).clock, Clock::kHost);
}

TEST(NcclInspector, TheProcessJoinsARanksCommunicators) {
  const Trace trace =
      Read(Line({.id = "0xb", .rank = 0, .pid = 11}) + Line({.id = "0xb", .rank = 1, .pid = 13}) +
           Line({.rank = 1, .size = 4, .pid = 11}) + Line({.rank = 3, .size = 4, .pid = 13}));
  EXPECT_EQ(trace.world_size, 4);
  const RankTrace& rank = trace.ranks.at(1);
  EXPECT_EQ(GroupOf(trace, rank, CallsOf(trace, rank)[0]).members, (std::vector{1, 3}));
}

TEST(NcclInspector, OneProcessMayDriveSeveralGpus) {
  EXPECT_EQ(Read(Line({.rank = 1}) + Line({.rank = 0})).ranks.size(), 2);
}

TEST(NcclInspector, NumbersCountForEachOpAndLostRecordsShiftNothing) {
  const std::string first =
      Line({.dumped_us = 1, .number = 7}) + Line({.dumped_us = 2, .op = "AllGather", .number = 3}) +
      Line({.dumped_us = 3, .number = 8}) + Line({.dumped_us = 4, .number = 9});
  const std::string second =
      Line({.rank = 1, .pid = 11, .dumped_us = 50, .number = 7}) +
      Line({.rank = 1, .pid = 11, .dumped_us = 51, .op = "AllGather", .number = 3}) +
      Line({.rank = 1, .pid = 11, .dumped_us = 52, .number = 9});
  const MatchedTrace schedule = MatchAsRecorded(ReadFiles({{"a.log", first}, {"b.log", second}}));
  EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kLostRecords), 1);
  EXPECT_EQ(schedule.operation_of[0][1], schedule.operation_of[1][1]);
  EXPECT_EQ(schedule.operation_of[0][3], schedule.operation_of[1][2]);
  EXPECT_FALSE(schedule.operations[schedule.operation_of[0][2]].complete);
}

TEST(NcclInspector, WhatCannotBeUsedIsCounted) {
  std::string indented = Line({.number = 1});
  indented.insert(1, "\n  ");
  const Trace trace = Read("a title\r\n" + Line({}) + "\r\n" + Line({}) + "{}\n" +
                           Line({.op = "AllGatherV"}) + indented);
  EXPECT_EQ(CountCalls(trace), 2);
  for (const NoteId id : {NoteId::kNotJsonLines, NoteId::kRepeatedRecords,
                          NoteId::kRecordsWithoutCall, NoteId::kUnknownOp}) {
    EXPECT_EQ(CountOfNotes(trace.notes, id), 1) << Name(id);
  }
}

TEST(NcclInspector, BadRecordsAreRefusedWithTheirLine) {
  const std::string cut = Line({}) + Line({.number = 1}).substr(0, 80);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(cut); }), {"line 2", "--salvage"}));
  EXPECT_EQ(CountCalls(Read(cut, {.salvage = true})), 1);
  EXPECT_TRUE(
      Mentions(ErrorOf([] { Read(Line({}) + Line({.rank = 2})); }), {"line 2", "\"rank\""}));
  EXPECT_TRUE(Mentions(ErrorOf([] { Read(Line({.time_us = -1})); }), {"coll_exec_time_us"}));
}

}  // namespace
}  // namespace commreplay
