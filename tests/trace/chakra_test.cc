#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "tests/trace/chakra_fields.h"
#include "trace/base/note_ids.h"
#include "trace/compute/infer.h"
#include "trace/fill/schedule.h"
#include "trace/formats/read.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

using Ids = std::vector<uint64_t>;
enum CommType { kAllReduce = 0, kAllGather = 2, kBroadcast = 5, kAllToAll = 6, kReduceScatter = 7 };

std::string Lasting(int64_t duration_us) { return NumberField(7, duration_us); }

// As in real files, an id of 0 is left out.
std::string Node(uint64_t id, int type, const Ids& after, const std::string& rest = "") {
  std::string node =
      (id == 0 ? "" : NumberField(1, id)) + BytesField(2, "n") + NumberField(3, type);
  for (const uint64_t dependency : after) node += NumberField(5, dependency);
  return Delimited(node + rest);
}
std::string Comm(uint64_t id, CommType type, int64_t bytes, const Ids& after = {},
                 const std::string& rest = "") {
  return Node(id, 7, after, Number("comm_type", type) + Number("comm_size", bytes) + rest);
}
std::string Compute(uint64_t id, int64_t duration_us, const Ids& after = {},
                    const std::string& rest = "") {
  return Node(id, 4, after, Lasting(duration_us) + rest);
}
std::string Send(uint64_t id, int peer, int64_t bytes, const Ids& after = {}, int tag = 0) {
  return Node(id, 5, after,
              Number("comm_type", 5) + Number("comm_dst", peer) + Number("comm_size", bytes) +
                  Number("comm_tag", tag));
}
std::string Recv(uint64_t id, int peer, int64_t bytes, const Ids& after = {}, int tag = 0) {
  return Node(id, 6, after,
              Number("comm_type", 6) + Number("comm_src", peer) + Number("comm_size", bytes) +
                  Number("comm_tag", tag));
}

Trace Read(const std::vector<std::string>& ranks, const std::string& groups = "") {
  std::vector<NamedContents> files;
  for (const std::string& rank : ranks)
    files.push_back({fmt::format("t.{}.et", files.size()), rank});
  if (!groups.empty()) files.push_back({"any name.json", groups});
  return ReadFiles(files);
}
Trace ReadTwins(const std::string& nodes) { return Read({nodes, nodes}); }

TEST(Chakra, IsRecognisedByContentWithAnyHeaderOrNone) {
  const std::string long_attribute =
      BytesField(2, BytesField(1, "input_file") + BytesField(29, std::string(100'000, '<')));
  for (const std::string& header : {std::string(), Delimited(""), Delimited(BytesField(1, "0.0.4")),
                                    Delimited(long_attribute)}) {
    const Trace trace = ReadFiles({{"rank3.bin", header + Comm(0, kAllReduce, 64)}});
    EXPECT_EQ(trace.format, "chakra");
    EXPECT_EQ(trace.ranks[0].rank, 3);
    EXPECT_EQ(Column(trace, &Call::in_bytes), Numbers{64});
  }
}

TEST(Chakra, TakesTheRankFromBeforeTheExtension) {
  EXPECT_EQ(ReadFiles({{"rank64_job.5.et", Comm(0, kAllReduce, 8)}}).ranks[0].rank, 5);
}

TEST(Chakra, ReadsEveryIntegerEncoding) {
  const std::string fixed32("\x40\0\0\0", 4);
  const std::string fixed64("\x40\0\0\0\0\0\0\0", 8);
  for (const std::string& value : {NumberField(7, 64), NumberField(9, 64), NumberField(11, 64),
                                   NumberField(13, 64), NumberField(15, 128), NumberField(17, 128),
                                   Varint(19 << 3 | 5) + fixed32, Varint(21 << 3 | 1) + fixed64,
                                   Varint(23 << 3 | 5) + fixed32, Varint(25 << 3 | 1) + fixed64}) {
    const std::string node = Node(0, 7, {}, Number("comm_type", 0) + Attribute("comm_size", value));
    EXPECT_EQ(Column(ReadTwins(node), &Call::in_bytes), Numbers{64});
  }
}

TEST(Chakra, CommSizeIsTheInput) {
  constexpr int64_t kBytes = int64_t{6} << 30;
  const Trace trace = ReadTwins(Comm(0, kAllGather, kBytes) + Comm(1, kReduceScatter, kBytes, {0}) +
                                Comm(2, kAllToAll, kBytes, {1}));
  EXPECT_EQ(Column(trace, &Call::in_bytes), Numbers(3, kBytes));
  EXPECT_EQ(Column(trace, &Call::out_bytes), (Numbers{2 * kBytes, kBytes / 2, kBytes}));
  EXPECT_EQ(trace.clock, Clock::kNone);
}

TEST(Chakra, OneFileLeavesTheGroupAndTheOutputUnknown) {
  const Trace trace = Read({Comm(0, kAllGather, 64)});
  EXPECT_FALSE(trace.groups[0].size);
  EXPECT_FALSE(Calls(trace)[0].out_bytes);
}

TEST(Chakra, SkipsHostNodesAndKeepsRecordedTimesAndTypes) {
  const std::string types = BytesField(8, BytesField(3, "['Tensor(c10::BFloat16)']"));
  const Trace trace = Read({Node(1, 7, {}, Attribute("is_cpu_op", NumberField(27, 1))) +
                            Comm(2, kAllReduce, 8, {}, Attribute("is_cpu_op", NumberField(7, 1))) +
                            Comm(3, kBroadcast, 16, {1}, Lasting(28) + types) + Node(4, 7, {})});
  ASSERT_EQ(Calls(trace).size(), 1);
  EXPECT_EQ(Calls(trace)[0].dtype, Dtype::kBfloat16);
  EXPECT_EQ(trace.ranks[0].times[0], (CallTime{.duration_ns = 28'000}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kHostNodesAsCompute), 2);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntypedNodes), 1);
}

TEST(Chakra, AnEditedFilesSplitsAndDurationsOutrankItsOtherAttributes) {
  const std::string no_clock =
      Delimited(BytesField(2, BytesField(1, "cr.clock") + BytesField(29, "none")));
  const std::string shares = BytesField(10, NumberField(1, 32) + NumberField(1, 32));
  const Trace trace = ReadTwins(no_clock + Comm(1, kAllToAll, 64, {},
                                                Lasting(5) + Attribute("cr.send_bytes", shares) +
                                                    Attribute("cr.recv_bytes", shares)));
  EXPECT_TRUE(Calls(trace)[0].splits.has_value());
  EXPECT_FALSE(Calls(trace)[0].even);
  EXPECT_EQ(trace.clock, Clock::kDevice);
}

TEST(Chakra, GroupsComeFromTheGroupFile) {
  const std::string node = Comm(0, kAllGather, 8, {}, InGroup("0"));
  const Trace trace = Read({node}, "\xEF\xBB\xBF{\"0\": [4, 0],\r\n \"1\": [7]}");
  EXPECT_EQ(trace.world_size, 8);
  EXPECT_EQ(trace.groups[0].members, (std::vector{4, 0}));
  EXPECT_EQ(Calls(trace)[0].out_bytes, 16);
}

TEST(Chakra, GroupsComeFromPyTorchsDeclaration) {
  const std::string values = R"(['[{"pg_name": "0", "ranks": [], "group_size": 8},)"
                             R"( {"pg_name": "3", "ranks": [0, 2], "group_size": 2}]'])";
  const Trace trace =
      Read({Node(1, 1, {}, BytesField(8, BytesField(1, values))) +
            Comm(2, kAllGather, 8, {}, InGroup("3")) + Comm(3, kAllGather, 8, {2}, InGroup("0"))});
  EXPECT_EQ(Column(trace, &Call::out_bytes), (Numbers{16, 64}));
}

TEST(Chakra, AnUnlistedGroupIsItsUsersOnlyIfAllRanksAreThere) {
  const std::string a = Comm(0, kAllReduce, 8, {}, InGroup("a"));
  const std::string b = Comm(0, kAllReduce, 8, {}, InGroup("b"));
  const Trace trace = Read({a, b, a, b});
  EXPECT_EQ(trace.groups[0].members, (std::vector{0, 2}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kMembersFromUsers), 2);
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"t.0.et", a}, {"t.4.et", a}});
                       }),
                       {"t.0.et", "group \"a\"", "group file"}));
}

TEST(Chakra, ACollectiveOnSomeDimensionsSpansOnlyThose) {
  const auto on = [](int first, int second) {
    return Attribute("involved_dim",
                     BytesField(28, NumberField(1, first) + NumberField(1, second)));
  };
  const std::vector<std::string> ranks(6, Comm(1, kAllGather, 8, {}, on(1, 0)) +
                                              Comm(2, kAllGather, 8, {1}, on(0, 1)) +
                                              Comm(3, kAllGather, 8, {2}, on(1, 1)));
  const Trace trace = Read(ranks, "topology: [ Ring, Switch ]\nnpus_count: [ 3, 2 ]  # 6\n");
  EXPECT_EQ(Column(trace, &Call::out_bytes), (Numbers{24, 16, 48}));
  EXPECT_EQ(trace.groups[trace.ranks[4].groups[0]].members, (std::vector{3, 4, 5}));
  EXPECT_EQ(trace.groups[trace.ranks[4].groups[1]].members, (std::vector{1, 4}));
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 6);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(ranks); }), {"t.0.et", "involved_dim", "npus_count"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(ranks, "npus_count: [2, 2]"); }), {"t.4.et", "4 ranks"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(ranks, "npus_count: [0]"); }), {"any name.json"}));
}

TEST(Chakra, OrdersByDataDependenciesAndIgnoresControlCycles) {
  const Trace trace = ReadTwins(Comm(9, kAllReduce, 3, {7, 404}, NumberField(4, 9)) +
                                Comm(7, kAllReduce, 2, {8}) + Comm(8, kAllReduce, 1));
  EXPECT_EQ(Column(trace, &Call::in_bytes), (Numbers{1, 2, 3}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kDanglingDependencies), 2);
  EXPECT_EQ(Calls(ReadTwins(Comm(1, kAllReduce, 8, {}, NumberField(4, 1)))).size(), 1);
}

TEST(Chakra, ControlDependenciesOrderAFileThatHasNoOthers) {
  const Trace trace = ReadTwins(Comm(2, kAllReduce, 8, {}, NumberField(4, 1)) + Compute(1, 5));
  EXPECT_EQ(ReadyTimesNs(trace), (Numbers{5000, 5000}));
}

TEST(Chakra, AllComputeIsKeptAndACallIsAwaitedOnlyWhenNeeded) {
  // The second call overlaps the first, which only the compute before the third needs.
  const Trace trace = ReadTwins(Compute(0, 10) + Comm(1, kAllReduce, 1, {0}) + Compute(2, 20, {0}) +
                                Comm(3, kAllReduce, 2, {2}) + Compute(4, 30, {1, 2}) +
                                Comm(5, kAllReduce, 3, {4}) + Compute(6, 40, {5}));
  EXPECT_EQ(ReadyTimesNs(trace), (Numbers{10'000, 30'000, 60'000, 100'000}));
  EXPECT_EQ(ReadyTimesNs(trace, 50'000), (Numbers{10'000, 30'000, 90'000, 180'000}));
  EXPECT_EQ(Column(trace, &Call::wait_after), (Numbers{1, 1, 0}));
}

TEST(Chakra, HostAndDeviceComputeOverlapButEachRunsOneNodeAtATime) {
  const Trace trace =
      ReadTwins(Compute(1, 10) + Compute(2, 20) + Compute(3, 25, {}, Number("is_cpu_op", 1)) +
                Comm(4, kAllReduce, 8, {1, 2, 3}));
  EXPECT_EQ(ReadyTimesNs(trace).front(), 30'000);
  const Trace streams =
      ReadTwins(Compute(1, 10, {}, Number("stream", 1)) + Compute(2, 20, {}, Number("stream", 2)) +
                Comm(4, kAllReduce, 8, {1, 2}));
  EXPECT_EQ(ReadyTimesNs(streams).front(), 20'000);
}

TEST(Chakra, ARecordedStreamKeepsItsOrderAndItsEarlierKernels) {
  const Trace trace =
      Read({Compute(1, 50, {}, Number("tid", 7)) + Comm(2, kBroadcast, 1, {1}, Number("tid", 14)) +
            Comm(3, kBroadcast, 2, {}, Number("tid", 14)) + Compute(4, 6, {}, Number("tid", 7)) +
            Compute(5, 1, {}, Number("tid", 7)) + Comm(6, kAllReduce, 3, {}, Number("tid", 14))});
  EXPECT_EQ(Column(trace, &Call::in_bytes), (Numbers{1, 2, 3}));
  EXPECT_EQ(ReadyTimesNs(trace), (Numbers{50'000, 50'000, 57'000, 57'000}));
}

TEST(Chakra, ComputeThatDoesNotNeedACallOverlapsIt) {
  for (const Ids& needs : {Ids{2, 3}, Ids{3, 2}}) {
    const Trace trace = ReadTwins(Comm(1, kAllReduce, 8) + Compute(2, 5, {1}) + Compute(3, 40) +
                                  Comm(4, kAllReduce, 16, needs));
    EXPECT_EQ(ReadyTimesNs(trace, 30'000), (Numbers{0, 45'000, 75'000}));
  }
}

TEST(Chakra, IndependentChainsDoNotWaitForEachOther) {
  const Trace trace = ReadTwins(
      Comm(1, kAllReduce, 1, {}, InGroup("a")) + Comm(2, kAllReduce, 2, {1}, InGroup("a")) +
      Comm(3, kAllReduce, 3, {}, InGroup("b")) + Comm(4, kAllReduce, 4, {3}, InGroup("b")));
  const std::vector<Launch> launches = Launches(trace.programs[0]);
  EXPECT_NE(launches[0].stream, launches[1].stream);
  for (const Launch& launch : launches) EXPECT_EQ(launch.awaited_before, 4);
}

TEST(Chakra, RanksAgreeOnAnOrderWhateverTheirFilesHave) {
  const std::string first = Comm(1, kAllReduce, 8);
  const Trace trace = Read(
      {first + Comm(2, kAllGather, 16), Comm(2, kAllGather, 16) + Comm(1, kAllReduce, 8, {2})});
  EXPECT_EQ(Column(trace, &Call::in_bytes, 0), (Numbers{16, 8}));
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 2);
}

TEST(Chakra, ARingThatSendsFirstBecomesBatches) {
  std::vector<std::string> ranks;
  for (int rank = 0; rank < 3; ++rank) {
    ranks.push_back(Send(0, (rank + 1) % 3, 8) + Recv(1, (rank + 2) % 3, 8, {0}) +
                    Compute(2, 7, {1}) + Send(3, (rank + 1) % 3, 8, {2}) +
                    Recv(4, (rank + 2) % 3, 8, {3}));
  }
  const Trace trace = Read(ranks);
  EXPECT_EQ(Column(trace, &Call::coalesced), (Numbers{0, 0, 1, 1}));
  EXPECT_EQ(ReadyTimesNs(trace, 100), (Numbers{0, 0, 7100, 7100, 7200}));
  EXPECT_EQ(Launches(trace.programs[0])[0].awaited_before, 1);
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 6);
}

TEST(Chakra, SendsPairByTagAndAPipelineStaysOne) {
  const Trace trace = Read(
      {Compute(1, 10) + Send(2, 1, 100, {1}, 5) + Compute(3, 10, {1}) + Send(4, 1, 200, {3}, 6),
       Recv(1, 0, 200, {}, 6) + Recv(2, 0, 100, {}, 5)});
  EXPECT_EQ(Column(trace, &Call::out_bytes, 1), (Numbers{100, 200}));
  EXPECT_EQ(Column(trace, &Call::coalesced), (Numbers{-1, -1}));
}

TEST(Chakra, ARealDeadlockOrMismatchIsReadWholeAndThenFound) {
  const Trace stuck =
      Read({Recv(1, 1, 8) + Send(2, 1, 8, {1}), Recv(1, 0, 8) + Send(2, 0, 8, {1})});
  EXPECT_EQ(CountCalls(stuck), 4);
  EXPECT_EQ(CountOfNotes(stuck.notes, NoteId::kNoCommonOrder), 1);
  EXPECT_TRUE(Mentions(FindingOf([&] { PrepareToRun(stuck); }), {"deadlock"}));
  const Trace odd = Read({Comm(0, kAllReduce, 8), Comm(0, kAllReduce, 12)});
  EXPECT_TRUE(Mentions(FindingOf([&] { PrepareToRun(odd); }), {"12 bytes"}));
}

TEST(Chakra, ALongChainWrittenBackwardsNeedsNoRecursion) {
  constexpr uint64_t kLength = 200'000;
  std::string nodes = Comm(kLength, kAllReduce, 8, {kLength - 1});
  for (uint64_t id = kLength - 1; id > 0; --id) nodes += Compute(id, 1, {id - 1});
  EXPECT_EQ(ReadyTimesNs(Read({nodes + Compute(0, 1)})).front(), kLength * 1000);
}

TEST(Chakra, RefusesBadInputWithThePlace) {
  const std::string good = Comm(0, kAllReduce, 8);
  const auto error = [&](const std::string& bad) { return ErrorOf([&] { Read({good, bad}); }); };
  EXPECT_TRUE(Mentions(error(""), {"t.1.et", "empty"}));
  EXPECT_TRUE(Mentions(error(good + good.substr(0, 9)), {"t.1.et", "offset 36", "--salvage"}));
  EXPECT_TRUE(Mentions(error(good + Delimited("\xFF\xFF")), {"offset 36", "damaged"}));
  EXPECT_TRUE(Mentions(error(good + std::string(50, '\0')), {"offset 36", "damaged"}));
  EXPECT_TRUE(Mentions(error(Comm(6, kAllReduce, -8)), {"node 6", "comm_size is -8"}));
  EXPECT_TRUE(Mentions(error(Node(6, 7, {}, Number("comm_type", 10))), {"comm_type is 10"}));
  EXPECT_TRUE(Mentions(error(Compute(1, 1, {2}) + Compute(2, 1, {1})), {"node 1", "cycle"}));
  EXPECT_TRUE(Mentions(error(good + good + Compute(1, 1, {0})), {"two nodes have that id"}));
  EXPECT_TRUE(Mentions(error(Node(6, 7, {}, BytesField(11, "attribute"))), {"2023 schema"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read({good}, R"({"1": [0, 1)"); }), {"any name.json"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read({Compute(1, 1)}); }), {"no communication"}));
}

TEST(Chakra, UntimedComputeIsCountedBesideTimedCompute) {
  const Trace trace =
      Read({Compute(1, 5) + Node(2, 4, {1}, Number("num_ops", 1'000'000)) +
            Node(3, 4, {2}, Number("num_ops", 1000)) + Comm(4, kAllReduce, 8, {3})});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kComputeWithoutDuration), 1);
  Notes notes;
  EXPECT_TRUE(Mentions(ErrorOf([&] { CautionOnPacing(trace, notes); }), {"--mode chained"}));
}

TEST(Chakra, SalvageKeepsTheWholeNodes) {
  const std::string node = Comm(0, kAllReduce, 8);
  const Trace trace = ReadFiles({{"t.0.et", node + node.substr(0, 9)}}, {.salvage = true});
  EXPECT_EQ(Calls(trace).size(), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFileCut), 1);
}

}  // namespace
}  // namespace commreplay
