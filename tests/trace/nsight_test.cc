#include <fmt/core.h>

#include <filesystem>
#include <iterator>
#include <tuple>

#include "tests/trace/nsight_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/compute/steps.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

constexpr std::string_view kAllReduceKernel = "ncclDevKernel_AllReduce_Sum_bf16_TREE_LL";
constexpr std::string_view kSendRecvKernel = "ncclDevKernel_SendRecv";

std::string Payload(int64_t bytes, std::string_view more = {},
                    uint64_t communicator = 0xF123456789ABCDEF) {
  return fmt::format(R"({{"NCCL communicator ID":{},"Message size [bytes]":{}{}}})", communicator,
                     bytes, more);
}

ExportBuilder OneAllReduce(std::string_view environment = "WORLD_SIZE=4;LOCAL_RANK=0;RANK=2") {
  ExportBuilder file;
  file.Environment(environment)
      .Range("ncclAllReduce", 10, 20, Payload(4096, R"(,"Reduction operation":"Max")"))
      .Launch(kAllReduceKernel, 15, 30, 80, 21);
  return file;
}

std::span<const Call> Calls(const Trace& trace, int index = 0) {
  return CallsOf(trace, trace.ranks.at(index));
}

TEST(Nsight, ReadsACallFromItsRangeAndItsKernel) {
  const Trace trace = OneAllReduce().Read();
  EXPECT_EQ(trace.world_size, 4);
  EXPECT_EQ(trace.ranks.at(0).rank, 2);
  EXPECT_EQ(trace.ranks[0].host, "node1");
  ASSERT_EQ(Calls(trace).size(), 1U);
  const Call& call = Calls(trace)[0];
  EXPECT_EQ(call.in_bytes, 4096);
  EXPECT_EQ(call.dtype, Dtype::kBfloat16);
  EXPECT_EQ(call.reduction, Reduction::kMax);
  EXPECT_EQ(call.choice, (Choice{.algorithm = Algorithm::kTree, .channels = 4}));
  EXPECT_EQ(trace.ranks[0].times[0].duration_ns, 50'000);
  EXPECT_EQ(GroupOf(trace, trace.ranks[0], call).size, 4);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kWholeJobAssumed), 1);
}

TEST(Nsight, DecodesBlobsByTheFilesOwnSchemas) {
  constexpr std::string_view kHeader =
      "0100000000000000"
      "0700000100000000"
      "1000000000000000"
      "2000000000000000";
  ExportBuilder file;
  file.Environment("PMI_RANK=0;PMI_SIZE=8")
      .Sql(
          "CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (domainId, schemaId, type, name, offset);"
          "INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES "
          "(1, 16777223, 16777236, 'Reduction operation', NULL),"
          "(1, 16777223, 22, 'Message size [bytes]', 8)")
      .Range("ncclReduceScatter", 10, 20, "",
             fmt::format("{}04000000FFFFFFFF0001000000000000", kHeader))
      .Range("ncclReduceScatter", 30, 40, "", fmt::format("{}0400", kHeader));
  const Trace trace = file.Read();
  EXPECT_EQ(Calls(trace)[0].out_bytes, 256);
  EXPECT_EQ(Calls(trace)[0].in_bytes, 2048);
  EXPECT_EQ(Calls(trace)[0].reduction, Reduction::kAverage);
  EXPECT_FALSE(Bytes(Calls(trace)[1]));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kInvalidRecord), 1);
  EXPECT_TRUE(trace.coverage.enqueue_times);
}

TEST(Nsight, ReadsTimesWithoutPayloadsAndNamesTheFlag) {
  const Trace trace =
      ExportBuilder().Range("ncclAllGather", 10, 20).Launch(kSendRecvKernel, 15, 30, 80, 7).Read();
  EXPECT_FALSE(Bytes(Calls(trace)[0]));
  EXPECT_EQ(trace.ranks[0].times[0].duration_ns, 50'000);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSizesNotRecorded, "--include-json"), 1);
}

TEST(Nsight, KeepsProcessesApartAndCoalescesGroups) {
  ExportBuilder file;
  file.Environment("SLURM_PROCID=1;SLURM_NTASKS=2");
  for (const int device : {1, 0}) {
    const std::string peer = fmt::format(R"(,"Peer rank":{})", 1 - device);
    file.On(200 - device, 200 - device, device)
        .Range("ncclGroupStart", 1, 2)
        .Range("ncclGroupStart", 3, 4)
        .Range("ncclSend", 5, 6, Payload(8, peer))
        .Range("ncclGroupEnd", 7, 8)
        .Range("ncclRecv", 9, 10, Payload(8, peer))
        .Range("ncclGroupEnd", 11, 20)
        .Launch(kSendRecvKernel, 15, 30, 40 + device, 7);
  }
  const Trace trace = file.Read();
  ASSERT_EQ(trace.ranks.size(), 2U);
  for (const int rank : {0, 1}) {
    ASSERT_EQ(Calls(trace, rank).size(), 2U);
    EXPECT_EQ(Calls(trace, rank)[1].coalesced, 0);
    EXPECT_EQ(Calls(trace, rank)[1].peer, 1 - rank);
    EXPECT_EQ(trace.ranks[rank].times[0].duration_ns, (10 + rank) * 1000);
  }
}

TEST(Nsight, MakesARankOfEachGpuOfAProcess) {
  ExportBuilder file;
  file.Range("ncclGroupStart", 1, 2).Range("ncclGroupEnd", 11, 20);
  for (const int device : {0, 1}) {
    file.On(100, 100, device)
        .Range("ncclAllGather", 3 + 2 * device, 4 + 2 * device, Payload(64))
        .Launch(kSendRecvKernel, 12 + 2 * device, 30, 40, 7 + device);
  }
  const Trace trace = file.Read();
  ASSERT_EQ(trace.ranks.size(), 2U);
  ASSERT_EQ(Calls(trace, 1).size(), 1U);
  EXPECT_EQ(Calls(trace, 1)[0].out_bytes, 128);
  EXPECT_EQ(Calls(trace, 1)[0].stream, 8);
}

TEST(Nsight, TakesRanksAndGroupsFromInitsAndSplits) {
  const TempFolder folder;
  for (int rank = 0; rank < 4; ++rank) {
    const uint64_t half = 10 + rank % 2;
    ExportBuilder file;
    file.On(500 - rank, 1)
        .Range("ncclCommInitRank", 1, 2,
               fmt::format(R"({{"NCCL communicator ID":9,"No. of ranks":4,"Rank":{}}})", rank))
        .Range("ncclCommSplit", 3, 4,
               fmt::format(R"({{"NCCL communicator ID":{},"Parent NCCL communicator ID":9,)"
                           R"("No. of ranks":4,"Rank":{},"Key":{}}})",
                           half, rank, -rank))
        .Range("ncclAllGather", 10, 20, Payload(64, "", half));
    folder.Write(fmt::format("{}.sqlite", static_cast<char>('z' - rank)), file.Bytes());
  }
  const Trace trace = ReadTrace(std::vector{folder.path()});
  EXPECT_EQ(GroupOf(trace, trace.ranks.at(1), Calls(trace, 1)[0]).members, (std::vector{3, 1}));
  EXPECT_EQ(Calls(trace, 1)[0].out_bytes, 128);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kWholeJobAssumed), 0);
}

TEST(Nsight, RepeatsACapturedCallWithEachRunOfItsGraph) {
  ExportBuilder file;
  file.Range("ncclAllReduce", 10, 20, Payload(512))
      .Sql(fmt::format("CREATE TABLE CUDA_GRAPH_NODE_EVENTS (start, end, globalTid, graphNodeId, "
                       "originalGraphNodeId); INSERT INTO CUDA_GRAPH_NODE_EVENTS VALUES "
                       "(15000, 15000, {0}, 1, NULL), (50000, 50000, {0}, 2, 1)",
                       file.global_tid()));
  for (const int64_t start : {100, 200, 300}) {
    file.Runtime("cudaGraphLaunch_v10000", start, start + 5)
        .Kernel(kAllReduceKernel, start, start + 10, start + 17, 7, 2);
  }
  const Trace trace = file.Read();
  ASSERT_EQ(Calls(trace).size(), 3U);
  EXPECT_EQ(Calls(trace)[2].in_bytes, 512);
  EXPECT_EQ(trace.ranks[0].times[2].duration_ns, 7000);
}

TEST(Nsight, CountsWhatGraphsHide) {
  ExportBuilder file = OneAllReduce();
  file.Runtime("cudaStreamBeginCapture_v10000", 100, 101)
      .Range("ncclAllReduce", 110, 120, Payload(512))
      .Runtime("cudaStreamEndCapture_v10000", 130, 131)
      .Runtime("cudaGraphLaunch_v10000", 200, 205)
      .Kernel("ncclDevKernel_AllGather_RING_LL", 200, 210, 220, 7, /*graph_node=*/5)
      .Kernel(kAllReduceKernel, /*launched=*/1, 2, 3, 21);
  const Trace trace = file.Read();
  ASSERT_EQ(Calls(trace).size(), 2U);
  EXPECT_EQ(Calls(trace)[1].op, Op::kAllGather);
  for (const NoteId id : {NoteId::kCapturedCallsNotRun, NoteId::kCallsFromKernelNames,
                          NoteId::kKernelsBeforeRecording}) {
    EXPECT_EQ(CountOfNotes(trace.notes, id), 1) << Name(id);
  }
}

TEST(Nsight, ReadsThePluginsRowsOnce) {
  ExportBuilder file;
  const auto row = [&](int64_t start, int64_t end, const std::string& fields) {
    file.Range(
        "AllGather", start, end,
        fmt::format(R"([{{"ApiId":17375808098319191535,{}}},{{"Hash":5,"NumRanks":16,"Rank":3}}])",
                    fields),
        "", 60);
  };
  row(11, 12,
      fmt::format(R"("ApiGroupId":1,"Count":10,"Datatype":{},"Stream":"0x10")",
                  file.StringId("ncclFloat32")));
  row(15, 16,
      fmt::format(R"("GroupId":2,"NChannels":2,"Algorithm":{},"Protocol":{})",
                  file.StringId("RING"), file.StringId("LL128")));
  row(30, 50, R"("ChannelId":0,"Coll":{"GroupId":2})");
  row(32, 55, R"("ChannelId":1,"Coll":{"GroupId":2})");
  const Trace trace = file.Range("API Group", 10, 20, "", "", 60).Read();
  EXPECT_EQ(trace.world_size, 16);
  EXPECT_EQ(trace.ranks.at(0).rank, 3);
  ASSERT_EQ(Calls(trace).size(), 1U);
  EXPECT_EQ(Calls(trace)[0].out_bytes, 640);
  EXPECT_EQ(Calls(trace)[0].choice, (Choice{Algorithm::kRing, Protocol::kLl128, 2}));
  EXPECT_EQ(trace.ranks[0].times[0].duration_ns, 25'000);
}

TEST(Nsight, BuildsStepsAndTheWaitsThatEventsState) {
  ExportBuilder file;
  file.Sql(
      "CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT (globalPid, correlationId, streamId, eventId);"
      "CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (globalPid, correlationId, streamId, "
      "eventId)");
  for (const int64_t at : {0, 1000, 2000}) {
    file.Annotation(fmt::format("step {}", 5 + at / 1000), at, at + 1000)
        .Annotation("backward", at + 5, at + 45)
        .Launch("gemm", at + 10, at + 20, at + 600, 7)
        .Range("ncclAllReduce", at + 30, at + 40, Payload(4096))
        .Launch(kAllReduceKernel, at + 35, at + 50, at + 100, 21)
        .Runtime("cudaEventRecord_v3020", at + 41, at + 42)
        .Runtime("cudaStreamWaitEvent_v3020", at + 43, at + 44)
        .Launch("update", at + 50, at + 601, at + 700, 7)
        .Sql(fmt::format("INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES ({0}, {1}, 21, 3);"
                         "INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES ({0}, {2}, 7, 3)",
                         file.global_pid(), at + 41, at + 43));
  }
  const Trace trace = file.Read();
  EXPECT_EQ(Calls(trace)[1].step, 6);
  EXPECT_EQ(trace.blocks.name(Calls(trace)[1].block), "backward");
  EXPECT_EQ(RecordedStepTimeNs(trace), 1e6);
  const WorkGraph& graph = trace.work.at(0);
  int waits_for_calls = 0;
  for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
    if (graph.labels[graph.activities[id].label] != "update") continue;
    for (const Dependency& dependency : DependenciesOf(graph, id)) {
      waits_for_calls += graph.activities.at(dependency.on).kind == WorkKind::kCall ? 1 : 0;
    }
  }
  EXPECT_EQ(waits_for_calls, 3);
}

TEST(NsightFile, IsReadGzippedOrOddlyNamedAndLeavesNothingBeside) {
  const TempFolder folder;
  std::string bytes = OneAllReduce().Bytes();
  bytes[18] = bytes[19] = 2;  // In WAL mode, SQLite would make two files.
  const std::string path = folder.Write("a?mode=rw#%41.sqlite", bytes);
  EXPECT_EQ(CountCalls(ReadTrace(std::vector{path})), 1);
  EXPECT_EQ(ContentsOf(path), bytes);
  ASSERT_EQ(RunProgram({"gzip", path}).status, 0);
  EXPECT_EQ(CountCalls(ReadTrace(std::vector{folder.path()})), 1);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(NsightFile, RefusesDamageAndNeverQuotesTheEnvironment) {
  constexpr std::string_view kEnvironment = "TOKEN=hunter2;RANK=hunter2;PMI_RANK=1;PMI_SIZE=2";
  const Trace trace = OneAllReduce(kEnvironment).Read();
  EXPECT_EQ(trace.ranks.at(0).rank, 1);
  EXPECT_FALSE(Mentions(EncodeCtraceJson(trace), {"hunter2"}));
  const std::pair<std::string_view, std::string_view> faults[] = {
      {"UPDATE NVTX_EVENTS SET start = 'hunter2'", "NVTX_EVENTS"},
      {"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = -9000000000000000000", "KERNEL"},
      {"ALTER TABLE NVTX_EVENTS RENAME COLUMN globalTid TO hunter2", "globalTid"},
      {"DROP TABLE NVTX_EVENTS; CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE hunter2(start) AS "
       "(SELECT 1 UNION ALL SELECT start FROM hunter2) SELECT * FROM hunter2",
       "NVTX_EVENTS"},
      {"PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = 'CREATE hunter2'", "damaged"}};
  for (const auto& fault : faults) {
    const std::string error =
        ErrorOf([&] { std::ignore = OneAllReduce(kEnvironment).Sql(fault.first).Read(); });
    EXPECT_TRUE(Mentions(error, {"report.sqlite", fault.second}));
    EXPECT_FALSE(Mentions(error, {"hunter2"}));
  }
  const TempFolder folder;
  const std::string bytes = OneAllReduce().Bytes();
  const std::string cut = folder.Write("cut.sqlite", bytes.substr(0, bytes.size() / 2));
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadTrace(std::vector{cut}); }), {cut, "cut or damaged"}));
}

TEST(NsightFile, AReportGetsItsExportCommand) {
  const TempFolder folder;
  const std::string report = folder.Write("it's $1.nsys-rep", "NVIDIA Tegra Profiler Report 1.");
  const std::string command = fmt::format(
      R"(nsys export -t sqlite --include-json true '{}/it'\''s $1.nsys-rep')", folder.path());
  for (const std::string& path : {report, folder.path()}) {
    const std::string error = ErrorOf([&] { ReadTrace(std::vector{path}); });
    EXPECT_TRUE(error.ends_with(command)) << error;
  }
  folder.Write("it's $1.sqlite", OneAllReduce().Bytes());
  EXPECT_EQ(CountCalls(ReadTrace(std::vector{folder.path()})), 1);
}

}  // namespace
}  // namespace commreplay
