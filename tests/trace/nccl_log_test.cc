#include <fmt/core.h>

#include "tests/support/harness.h"
#include "tests/trace/nccl_log_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"

namespace commreplay::nccl_log {
namespace {

using Ranks = std::vector<int32_t>;

std::string Api(std::string_view process, std::string_view text) {
  return fmt::format("{}:7 NCCL CALL {}\n", process, text);
}

Ranks MembersOfCall(const Trace& trace, size_t rank_index, size_t call) {
  return GroupOf(trace, trace.ranks.at(rank_index), Calls(trace, rank_index)[call]).members;
}

std::vector<int32_t> CoalescedNumbers(const Trace& trace) {
  std::vector<int32_t> numbers;
  for (const Call& call : Calls(trace)) numbers.push_back(call.coalesced.value_or(-1));
  return numbers;
}

TEST(NcclLog, CountsAreElementsOfOneShare) {
  const Comm comm{.size = 4};
  const Trace trace = Read(
      Init("n:1", comm, 3) +
      Info("n:1", CallText("AllGather", comm, {.count = 3'000'000'000, .datatype = 9})) +
      Info("n:1", "AllGather: 64 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}") +
      Info("n:1", CallText("ReduceScatter", comm, {.datatype = 10, .reduction = 4})) +
      Info("n:1", CallText("AlltoAll", comm)) + Info("n:1", CallText("Send", comm, {.root = 2})));
  EXPECT_EQ(trace.world_size, 4);
  EXPECT_EQ(trace.ranks[0].rank, 3);
  EXPECT_EQ(trace.clock, Clock::kNone);
  const std::span<const Call> calls = Calls(trace);
  ASSERT_EQ(calls.size(), 4);
  EXPECT_EQ(calls[0].in_bytes, 6'000'000'000);
  EXPECT_EQ(calls[0].out_bytes, 24'000'000'000);
  EXPECT_FALSE(calls[0].sequence);
  EXPECT_EQ(calls[1].in_bytes, 32);
  EXPECT_EQ(calls[1].reduction, Reduction::kAverage);
  EXPECT_EQ(calls[2].in_bytes, 128);
  EXPECT_TRUE(calls[2].even);
  EXPECT_EQ(calls[3].peer, 2);
  EXPECT_FALSE(calls[3].out_bytes);
}

TEST(NcclLog, TheCommunicatorGivesTheRankWhateverTheDeviceTagSays) {
  const Comm other{"0xb0"};
  const Trace trace = Read(Init("n:1", {}, 0) + Init("n:1", other, 1, "commId 0xf00d", 1) +
                           Info("n:1", CallText("Send", {}, {.root = 1}), 1) +
                           Info("n:1", CallText("Recv", other), 1));
  EXPECT_EQ(Calls(trace, 0)[0].op, Op::kSend);
  EXPECT_EQ(Calls(trace, 1)[0].op, Op::kRecv);
}

TEST(NcclLog, PrefixesAndFusedOutputChangeNothing) {
  const std::string call = Info("node1:9", CallText("AllReduce"));
  std::string log = "\xEF\xBB\xBFstarting\r\n\r\n" + std::string(100'000, '.') + "\n";
  log += "0.5" + Init("node1:9", {}, 1);
  for (const char* front :
       {"", "[rank1]:", "[1,1]<stdout>:", " 1: ", "[2025-01-02 03:04:05] ", "  float  sum  -1",
        "loss 3.2\rdone", "\x1b[36m(Worker pid=9)\x1b[0m "}) {
    log += front + call;
  }
  log.insert(log.size() - 1, "\r");
  const Trace trace = Read(log);
  ASSERT_EQ(trace.ranks.size(), 1);
  EXPECT_EQ(trace.ranks[0].host, "node1");
  ASSERT_EQ(Calls(trace).size(), 8);
  EXPECT_EQ(Calls(trace).front(), Calls(trace).back());
}

TEST(NcclLog, HostsThatEndAlikeStayApart) {
  const Trace trace =
      Read(Init("1-2:9", {}, 0) + Init("11-2:9", {}, 1) + Info("1-2:9", CallText("AllReduce")) +
           Info("11-2:9", CallText("AllReduce")));
  ASSERT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(trace.ranks[1].host, "11-2");
  EXPECT_EQ(trace.programs.size(), 1);
}

TEST(NcclLog, TornLinesGoToTheProcessThatHasTheCommunicator) {
  const Comm other{"0xb0"};
  const Trace trace =
      Read(Init("n:1", {}, 0) + Init("n:2", other, 1) + "n:1:7 [0] NCCL INFO " +
           Info("n:2", CallText("Send", {}, {.root = 1})) + CallText("Recv", other) + "\n");
  EXPECT_EQ(Calls(trace, 0)[0].op, Op::kSend);
  EXPECT_EQ(Calls(trace, 1)[0].op, Op::kRecv);
}

TEST(NcclLog, TheRankMayComeOnlyAtTheEnd) {
  const Trace trace =
      Read(Info("n:1", CallText("AllReduce")) +
           Info("n:1", "comm 0xa0 rank 1 nranks 2 cudaDev 1 busId 73000 - Abort COMPLETE"));
  EXPECT_EQ(trace.ranks[0].rank, 1);
}

TEST(NcclLog, WithoutInitLinesRanksAreNumberedByHost) {
  const Trace trace =
      Read(Info("n10:1", CallText("Recv")) + Info("n9:5", CallText("Send", {}, {.root = 1})));
  EXPECT_EQ(trace.ranks[0].host, "n9");
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kRanksNumberedByHost), 2);

  const Trace named =
      ReadFiles({{"rank1.log", Info("n9:5", CallText("AllReduce"))}}, {.rank_from_name = true});
  EXPECT_EQ(named.ranks[0].rank, 1);
}

TEST(NcclLog, WithoutInitLinesOneThreadMayStillDriveSeveralGpus) {
  const std::string round =
      Info("n:1", CallText("AllReduce"), 1) + Info("n:1", CallText("AllReduce", {"0xb0"}), 1);
  const Trace trace = Read(round + round + round);
  ASSERT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(Calls(trace, 1).size(), 3);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kOneGpuPerCommunicator), 1);
}

TEST(NcclLog, SplitCommunicatorsAreJoinedByParentAndColor) {
  std::string log;
  for (int rank = 0; rank < 4; ++rank) {
    const std::string process = fmt::format("n:{}", 90 - rank);
    log += Init(process, {"0xa0", 4}, rank);
    log += Init(process, {"0xb0"}, rank % 2,
                fmt::format("parent 0xa0 splitCount 1 color {} key 0", rank / 2));
    log += Init(process, {"0xc0"}, 1 - rank / 2,
                fmt::format("parent 0xa0 childCount 2 color {} key 0", rank % 2));
    log += Info(process, CallText("AllReduce", {"0xb0"})) +
           Info(process, CallText("Reduce", {"0xc0"}));
  }
  const Trace trace = Read(log);
  EXPECT_EQ(MembersOfCall(trace, 3, 0), (Ranks{2, 3}));
  EXPECT_EQ(MembersOfCall(trace, 3, 1), (Ranks{3, 1}));
  EXPECT_TRUE(trace.notes.entries().empty());
}

TEST(NcclLog, CommunicatorsWithoutAnIdAreFoundFromPositions) {
  std::string log;
  for (int rank = 0; rank < 4; ++rank) {
    const std::string process = fmt::format("n:{}", rank + 1);
    log += Init(process, {"0xa0", 4}, rank, "") + Init(process, {"0xb0"}, rank / 2, "") +
           Info(process, CallText("AllReduce", {"0xb0"}));
  }
  const Trace trace = Read(log);
  EXPECT_EQ(MembersOfCall(trace, 3, 0), (Ranks{1, 3}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kCommunicatorsMatchedByOrder), 4);
}

TEST(NcclLog, OneRanksLogLeavesDoubtfulMembersUnknown) {
  const Trace trace =
      Read(Init("n:1", {"0xa0", 8}, 4) + Init("n:1", {"0xb0"}, 1, "commId 0x1") +
           Init("n:1", {"0xc0"}, 0, "commId 0x2") + Info("n:1", CallText("Recv", {"0xb0"})) +
           Info("n:1", CallText("AllReduce", {"0xc0"})));
  EXPECT_EQ(MembersOfCall(trace, 0, 0), (Ranks{0, 4}));
  EXPECT_EQ(MembersOfCall(trace, 0, 1), Ranks{});
}

TEST(NcclLog, AJobNeedsNoCommunicatorOfAllRanks) {
  std::string log;
  for (int rank = 0; rank < 4; ++rank) {
    const std::string process = fmt::format("n:{}", 9 - rank);
    log += Init(process, {}, rank % 2, fmt::format("commId 0x{}", rank / 2), rank) +
           Info(process, CallText("AllReduce"));
  }
  const Trace trace = Read(log);
  EXPECT_EQ(trace.world_size, 4);
  EXPECT_EQ(MembersOfCall(trace, 2, 0), (Ranks{2, 3}));
}

TEST(NcclLog, AnAddressMayBeUsedAgain) {
  const Trace trace =
      Read(Init("n:1", {"0xa0", 4}, 0) + Info("n:1", CallText("AllGather", {"0xa0", 4})) +
           Init("n:1", {}, 0, "commId 0x2") + Info("n:1", CallText("AllGather")));
  EXPECT_EQ(Calls(trace)[0].out_bytes, 128);
  EXPECT_EQ(Calls(trace)[1].out_bytes, 64);
}

TEST(NcclLog, TraceLevelCallsCountOnceAndGroupsNest) {
  const auto call = [](std::string_view op) {
    return Api("n:1", "ncclGroupStart()") + Info("n:1", CallText(op)) +
           Api("n:1", fmt::format("nccl{}(0,7f00,8,7,0,0,0xa0,0x5)", op)) +
           Api("n:1", "ncclGroupEnd()");
  };
  const Trace trace = Read(Api("n:1", "ncclGroupEnd()") + call("Send") + call("Recv") +
                           Api("n:1", "ncclGroupStart()") + call("AllReduce") + call("Send") +
                           Api("n:1", "ncclGroupEnd()"));
  EXPECT_EQ(CoalescedNumbers(trace), (std::vector{-1, -1, 0, 0}));
}

TEST(NcclLog, TraceLevelLinesAloneAreEnough) {
  const Trace trace = Read(Api("n:1", "ncclCommInitRank(0xa0, 4, 0xf00d, 2, 0)") +
                           Api("n:1", "ncclCommSplit(0xa0, 1, 0, 0xb0, 0, 2)") +
                           Api("n:1", "ncclAllGather(7f00,7f00,8,7,0,0,0xb0,(nil))"));
  EXPECT_EQ(trace.ranks[0].rank, 2);
  EXPECT_EQ(Calls(trace)[0].out_bytes, 64);
}

TEST(NcclLog, AnAdvancingOpCountShowsGroups) {
  std::string log;
  for (const auto& [op, op_count] :
       {std::pair{"Send", 10}, {"Recv", 11}, {"Send", 12}, {"Recv", 12}, {"Send", 12}}) {
    log += Info("n:1", CallText(op, {}, {.root = 1, .op_count = op_count}));
  }
  EXPECT_EQ(CoalescedNumbers(Read(log)), (std::vector{-1, -1, 0, 0, 0}));
}

TEST(NcclLog, ExchangesDoNotDeadlockWhereOpCountStaysZero) {
  std::string log = Init("n:1", {}, 0) + Init("n:2", {}, 1);
  for (const char* op :
       {"Send", "Send", "Recv", "Recv", "Send", "Recv", "AllReduce", "AllReduce"}) {
    log += Info("n:1", CallText(op, {}, {.root = 1})) + Info("n:2", CallText(op));
  }
  const Trace trace = Read(log);
  EXPECT_EQ(CoalescedNumbers(trace), (std::vector{0, 0, 0, 0, 1, 1, -1, -1}));
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 8);
}

TEST(NcclLog, RcclAddsFieldsAndNames) {
  const Trace trace =
      Read(Info("n:1",
                "mscclpp_ncclAllReduce: opCount 2 sendbuff 0x1 recvbuff 0x1 acc (nil) "
                "count 5 datatype 6 op 0 root 0 comm 0xa0 [nranks=8] stream 0x5 task 0 "
                "globalrank 6"));
  EXPECT_EQ(trace.ranks[0].rank, 6);
  EXPECT_EQ(Calls(trace)[0].in_bytes, 10);
}

TEST(NcclLog, HostsThatEndAlikeStayApartWithoutInitLines) {
  const std::string call = Info("1-gpu:7", CallText("AllReduce"));
  EXPECT_EQ(Read(call + Info("11-gpu:7", CallText("AllReduce", {"0xb0"}))).ranks.size(), 2);
  EXPECT_EQ(Read(Counted("1-gpu:7", {0, 1, 2}) + Counted("11-gpu:7", {0, 1, 2})).ranks.size(), 2);

  // Output fused to the longer name goes to that host, although it ends in both.
  const Trace trace = Read(Counted("1-gpu:7", {1, 2, 3, 4, 5, 6}) + Counted("11-gpu:7", {1, 2}) +
                           "done" + Counted("11-gpu:7", {3}));
  ASSERT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(Calls(trace, 1).size(), 3);
}

TEST(NcclLog, EachThreadMayDriveAGpu) {
  for (const bool threads_set_their_device : {true, false}) {
    std::string log;
    for (const int gpu : {2, 0, 3, 1, 0, 1, 3, 2, 3, 2, 1, 0}) {
      log += Info("n:1", CallText("AllReduce", {fmt::format("0xa{}", gpu), 4}),
                  threads_set_their_device ? gpu : 0);
    }
    const Schedule schedule = PrepareToRun(Read(log));
    EXPECT_EQ(schedule.operations.size(), 3);
    EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kRanksFilled), 0);
  }
  EXPECT_EQ(Read(Info("n:1", CallText("Send", {}, {.root = 1}), 0) +
                 Info("n:1", CallText("Recv", {"0xb0"}), 1))
                .ranks.size(),
            2);
}

TEST(NcclLog, OutputFusedToACommunicatorsOnlyLineMakesNoRank) {
  const std::string both = Info("n:1", CallText("AllReduce")) + Info("n:2", CallText("AllReduce"));
  for (const char* front : {"  1024  float  sum", "done"}) {
    const Trace trace = Read(both + both + front + Info("n:1", CallText("Broadcast", {"0xb0"})) +
                             Info("n:2", CallText("Broadcast", {"0xb0"})));
    EXPECT_EQ(trace.world_size, 2) << front;
  }
}

TEST(NcclLog, WrappersAndColoursChangeNothing) {
  const std::string call = Info("n:1", CallText("AllReduce"));
  const std::string plain = Init("n:1", {}, 0) + call + call + call;
  const auto wrapped = [&](const auto& wrap) {
    std::string log;
    int number = 0;
    for (std::string_view rest = plain; !rest.empty();)
      log += wrap(TakeLine(rest), ++number) + "\n";
    return Read(log);
  };
  const Trace expected = Read(plain);
  EXPECT_EQ(expected, wrapped([](std::string_view line, int number) {
              return fmt::format(R"({{"log":"\u001b[0m{}","stream":"stdout"}})"
                                 "\n"
                                 R"({{"log":"other\n","stream":"stderr"}})"
                                 "\n"
                                 R"({{"log":"{}\n","stream":"stdout","time":"{}"}})",
                                 line.substr(0, 50), line.substr(50), number);
            }));
  EXPECT_EQ(expected, wrapped([](std::string_view line, int number) {
              return fmt::format("T{0}Z stdout P {1}\nT{0}Z stdout F {2}", number,
                                 line.substr(0, 50), line.substr(50));
            }));
  EXPECT_EQ(expected, wrapped([](std::string_view line, int number) {
              return fmt::format("\x1b[1;3{}m{}\x1b[0m", number, line);
            }));
  EXPECT_EQ(expected, wrapped([](std::string_view line, int number) {
              return fmt::format("{}{}", line, number == 3 ? "done" : number == 4 ? "\",12" : "");
            }));
}

TEST(NcclLog, ContainersMayShareAHostNameAndProcessId) {
  const std::string version = Info("n:1", "NCCL version 2.28.9+cuda13.0");
  const Comm near{"0x1000a0"};
  const Comm far{"0x9000a0"};
  const std::string send = Info("n:1", CallText("Send", near, {.root = 1}));
  const std::string recv = Info("n:1", CallText("Recv", far));
  const std::string together =
      version + version + Init("n:1", near, 0) + Init("n:1", far, 1) + send + recv;
  const std::string line = Counted("n:1", {0});
  const std::string cut_by_another = line + Counted("n:2", {0}).substr(0, 60) + line;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(cut_by_another); }), {"%p"}));
  const std::string in_turn =
      version + Init("n:1", near, 0) + send + version + Init("n:1", far, 1) + recv;
  for (const std::string& log : {together, in_turn}) {
    const Trace trace = Read(log + Init("n:1", {"0x1000b0", 1}, 0, "commId 0x2") +
                             Info("n:1", CallText("AllReduce", {"0x1000b0", 1})));
    ASSERT_EQ(trace.ranks.size(), 2);
    EXPECT_EQ(Calls(trace, 0).size(), 2);
    EXPECT_EQ(Calls(trace, 1)[0].op, Op::kRecv);
  }
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(Init("n:1", near, 0) + Init("n:1", near, 1) + send); }),
                       {"line 3", "container"}));
}

TEST(NcclLog, AnOpCountThatStandsStillShowsNoGroup) {
  std::string log = Info("n:1", CallText("AllReduce"));
  for (const char* op : {"Recv", "Send", "Recv", "Send"}) {
    log += Info("n:1", CallText(op, {}, {.root = 1, .op_count = 1}));
  }
  EXPECT_EQ(CoalescedNumbers(Read(log)), (std::vector{-1, 0, 0, 1, 1}));
}

TEST(NcclLog, RcclHasOtherAllToAlls) {
  const Trace trace =
      Read(Info("n:1", CallText("AllToAllPivot")) + Info("n:1", CallText("AlltoAllGda")) +
           Info("n:1", CallText("AlltoAllvGda")) +
           Info("n:1", CallText("mscclFuncAllToAllv", {}, {.count = 0})));
  const std::span<const Call> calls = Calls(trace);
  ASSERT_EQ(calls.size(), 4);
  EXPECT_EQ(calls[0], (Call{.op = Op::kAllToAll,
                            .dtype = Dtype::kFloat32,
                            .even = true,
                            .in_bytes = 64,
                            .out_bytes = 64,
                            .stream = 0}));
  EXPECT_EQ(calls[1], calls[0]);
  EXPECT_EQ(calls[2],
            (Call{.op = Op::kAllToAll, .dtype = Dtype::kFloat32, .in_bytes = 32, .stream = 0}));
  EXPECT_FALSE(Bytes(calls[3]));
}

}  // namespace
}  // namespace commreplay::nccl_log
