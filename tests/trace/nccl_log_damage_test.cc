#include <fmt/core.h>

#include "tests/support/harness.h"
#include "tests/trace/nccl_log_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/match/join.h"

namespace commreplay::nccl_log {
namespace {

TEST(NcclLog, WhatCannotBeUsedIsCounted) {
  const Trace trace =
      Read(Info("n:1", CallText("PutSignal")) + Info("n:1", CallText("AllGatherV")) +
           Info("n:1", CallText("AllReduce").substr(0, 60) + "step 3") +
           Info("n:1", CallText("AllReduce", {}, {.datatype = 40})) +
           "(Worker pid=1) hello [repeated 7x across cluster]\n" +
           Info("n:1", "Connected [repeated 7x across cluster]"));
  ASSERT_EQ(Calls(trace).size(), 1);
  EXPECT_FALSE(Bytes(Calls(trace)[0]));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnknownOp), 2);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kDamagedLines), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kRayDeduplicated), 1);
  EXPECT_TRUE(trace.coverage.sampled);
}

TEST(NcclLog, CallsThatRayFoldedNeedSalvage) {
  const std::string log = Info("n:1", CallText("AllReduce")) +
                          Info("n:2", CallText("AllReduce") + " [repeated 7x across cluster]");
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log); }), {"job.log", "RAY_DEDUP_LOGS", "--salvage"}));
  EXPECT_EQ(CountOfNotes(Read(log, {.salvage = true}).notes, NoteId::kRayDeduplicated), 1);
  const std::string hang = log + "[Rank 0] Watchdog caught collective operation timeout:\n";
  EXPECT_EQ(Read(hang, {.timeouts_suffice = true}).timeouts.size(), 1);

  const std::string richer = R"([{"comms": "barrier", "world_size": 1}])";
  EXPECT_EQ(ReadFiles({{"job.log", log}, {"0.json", richer}}).format, "param");
}

TEST(NcclLog, ALogThatLacksMostLaunchesNeedsSalvage) {
  const std::string few = Counted("n:1", {0, 1, 3, 4});
  EXPECT_EQ(CountOfNotes(Read(few).notes, NoteId::kLostRecords), 1);
  const std::string most = Counted("n:1", {0, 1, 500, 501});
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(most); }), {"job.log", "498", "graphs", "--salvage"}));
  EXPECT_EQ(CountOfNotes(Read(most, {.salvage = true}).notes, NoteId::kLostRecords), 498);
  EXPECT_EQ(Calls(Read(most, {.timeouts_suffice = true})).size(), 4);
}

TEST(NcclLog, SortedLinesLackNoLaunch) {
  const Trace trace =
      Read(Counted("n:1", {0, 1, 16, 17, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kLostRecords), 0);
}

TEST(NcclLog, ACutCallNeedsSalvage) {
  const std::string call = Info("n:1", CallText("AllReduce"));
  const std::string log = call + call.substr(0, 90);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log); }), {"job.log: line 2", "--salvage"}));
  EXPECT_EQ(Calls(Read(log, {.salvage = true})).size(), 1);
}

TEST(NcclLog, BadLogsAreRefused) {
  const auto error = [](const std::string& log) { return ErrorOf([&] { Read(log); }); };
  EXPECT_TRUE(Mentions(error(Init("n:1", {}, 0)), {"no communication", "NCCL_DEBUG_SUBSYS"}));
  EXPECT_TRUE(Mentions(error(Init("n:1", {}, 2)), {"line 1", "no rank 2"}));
  EXPECT_TRUE(
      Mentions(error(Info("n:1", CallText("Send", {}, {.root = 2}))), {"line 1", "peer 2"}));
  EXPECT_TRUE(Mentions(error(Info("n:1", CallText("Send", {}, {.count = -1}))), {"line 1", "-1"}));
  EXPECT_TRUE(Mentions(error(Info("n:1", CallText("Send", {"0xa0", 0}))), {"line 1", "0 ranks"}));
}

TEST(NcclLog, AZeroedStretchNeedsSalvage) {
  const std::string call = Info("n:1", CallText("AllReduce"));
  const std::string log = call + std::string(call.size(), '\0') + call;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log); }), {"line 2", "zero bytes", "--salvage"}));
  EXPECT_EQ(Calls(Read(log, {.salvage = true})).size(), 1);
  EXPECT_EQ(Calls(Read(call + '\0' + call)).size(), 2);
}

TEST(NcclLog, LogsThatBeginAtDifferentCallsAreAlignedByARisingOpCount) {
  const Schedule schedule = PrepareToRun(Read(Counted("a:1", {7, 8, 9}) + Counted("b:2", {8, 9})));
  ASSERT_EQ(schedule.operations.size(), 2);
  EXPECT_EQ(Calls(schedule.trace)[0].in_bytes, 36);
}

TEST(NcclLog, LogsThatEndAtDifferentCallsNeedSalvage) {
  for (const int step : {0, 1}) {
    const std::string log = Counted("a:1", {0, step, 2 * step}) + Counted("b:2", {0});
    EXPECT_TRUE(Mentions(FindingOf([&] { PrepareToRun(Read(log)); }), {"rank 1", "--salvage"}));
    const Trace trace = WithoutTrailingCalls(Read(log));
    EXPECT_EQ(PrepareToRun(trace).operations.size(), 1);
    EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kTrailingCallsDropped), 2);
  }
}

TEST(NcclLog, PartsOfARotatedLogAreToBeJoined) {
  const std::string call = Info("n:1", CallText("AllReduce"));
  const std::string error = ErrorOf([&] {
    ReadFiles({{"job.log.1", Init("n:1", {}, 0) + call}, {"job.log", call}});
  });
  EXPECT_TRUE(Mentions(error, {"job.log.1", "parts of one log", "cat"}));
}

TEST(NcclLog, CopiesAndSeveralRunsAreRefused) {
  const std::string log = Init("n:1", {}, 0) + Info("n:1", CallText("AllReduce"));
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"a.log", log}, {"b.log", log}});
                       }),
                       {"a.log", "b.log", "both rank 0"}));
  const std::string rerun =
      Info("n:2", "comm 0xa0 rank 0 nranks 2 cudaDev 0 busId n:10 commId 0x2 - Init COMPLETE") +
      Info("n:2", CallText("AllReduce"));
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { Read(log + rerun); }), {"process 1", "process 2", "two runs"}));
}

TEST(NcclLog, AProcessThatStartsOverIsRefused) {
  const std::string version = Info("n:1", "NCCL version 2.28.9+cuda13.0");
  const std::string call = Info("n:1", CallText("AllReduce"));
  const std::string run = Init("n:1", {}, 0) + call;
  const std::string rerun = Init("n:1", {}, 0, "commId 0x2") + call;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(version + run + version + rerun); }),
                       {"line 5", "NCCL version", "two runs"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(run + run); }), {"line 4", "0xf00d", "two runs"}));

  const std::string end = Info("n:1", "comm 0xa0 rank 0 nranks 2 cudaDev 0 - Destroy COMPLETE");
  EXPECT_EQ(Calls(Read(version + run + end + run)).size(), 2);
  const std::string other_version = Info("n:1", "NCCL version 2.18.1+cuda12.1");
  EXPECT_EQ(
      CountOfNotes(Read(version + run + other_version + rerun).notes, NoteId::kSeveralRunsInLog),
      1);
  EXPECT_EQ(CountOfNotes(Read(Counted("n:1", {0, 1, 0, 1})).notes, NoteId::kSeveralRunsInLog), 1);
}

// Two processes of a host, with one communicator. Without an origin they log only their calls.
std::string InitsOfPair(const std::string& host, std::string_view origin) {
  return origin.empty() ? "" : Init(host + ":1", {}, 0, origin) + Init(host + ":2", {}, 1, origin);
}

std::string CallsOfPair(const std::string& host) {
  return Info(host + ":1", CallText("AllReduce")) + Info(host + ":2", CallText("AllReduce"));
}

TEST(NcclLog, ARequeuedJobIsNotOneOfTwiceTheSize) {
  for (const bool has_init : {true, false}) {
    const std::string first = InitsOfPair("a", has_init ? "commId 0x1" : "") + CallsOfPair("a");
    const std::string second = InitsOfPair("b", has_init ? "commId 0x2" : "") + CallsOfPair("b");
    EXPECT_EQ(Read(first).world_size, 2);
    EXPECT_TRUE(
        Mentions(ErrorOf([&] { Read(first + second); }), {"job.log", "two runs", "--salvage"}));
    EXPECT_TRUE(Mentions(ErrorOf([&] {
                           ReadFiles({{"a.log", first}, {"b.log", second}});
                         }),
                         {"a.log", "b.log", "two runs"}));
    const Trace salvaged = Read(first + second, {.salvage = true});
    EXPECT_EQ(salvaged.world_size, 4);
    EXPECT_EQ(CountOfNotes(salvaged.notes, NoteId::kDisjointRankSets), 1);
  }
}

TEST(NcclLog, DifferentDevicesOfAHostAreOneJobWithoutInitLines) {
  const auto on_devices = [](int devices) {
    std::string log;
    for (int rank = 0; rank < 4; ++rank) {
      log += Info(fmt::format("n:{}", rank + 1), CallText("AllReduce"), rank % devices);
    }
    return log;
  };
  EXPECT_EQ(Read(on_devices(4)).world_size, 4);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(on_devices(2)); }), {"two runs"}));
}

TEST(NcclLog, ReplicasWhoseLinesMixAreOneJob) {
  const std::string inits = InitsOfPair("a", "commId 0x1") + InitsOfPair("b", "commId 0x2");
  const std::string calls = CallsOfPair("a") + CallsOfPair("b");
  EXPECT_EQ(Read(inits + calls).world_size, 4);
  EXPECT_EQ(Read(calls + calls).world_size, 4);
  const std::string link = Init("a:2", {"0xb0"}, 0) + Init("b:1", {"0xb0"}, 1);
  EXPECT_EQ(CountOfNotes(Read(inits + calls + link).notes, NoteId::kDisjointRankSets), 0);
}

}  // namespace
}  // namespace commreplay::nccl_log
