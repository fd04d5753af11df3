#include "trace/choice.h"

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/export/write.h"
#include "trace/fill/schedule.h"
#include "trace/formats/common/cuda_names.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {
namespace {

using Choices = std::vector<Choice>;

constexpr Choice kRingLl{Algorithm::kRing, Protocol::kLl, 4};

Choices ChoicesOf(const Trace& trace, size_t rank_index = 0) {
  Choices choices;
  for (const Call& call : CallsOf(trace, trace.ranks.at(rank_index))) {
    choices.push_back(call.choice);
  }
  return choices;
}

std::string Info(std::string_view text) { return fmt::format("n:7:7 [0] NCCL INFO {}\n", text); }

std::string Logged(std::string_view op, int floats, std::string_view input = "0x1000",
                   std::string_view output = "0x1000") {
  return Info(fmt::format(
      "{}: opCount 0 sendbuff {} recvbuff {} count {} datatype 7 op 0 root 0 comm 0xa [nranks=4] "
      "stream 0x5",
      op, input, output, floats));
}

Trace ReadLog(const std::string& lines, int position = 0) {
  const std::string init = Info(fmt::format(
      "comm 0xa rank {} nranks 4 cudaDev 0 busId 1 commId 0xf - Init COMPLETE", position));
  return ReadFiles({{"job.log", init + lines}});
}

TEST(RecordedChoice, TuningLinesOfEveryVersionFindTheirCalls) {
  const Trace trace = ReadLog(
      Logged("AllGather", 8) + Info("128 Bytes -> Algo 1 proto 2 time 8.6") +
      Logged("ReduceScatter", 8) + Info("ReduceScatter: 128 Bytes -> Algo 6 proto 2 time 8.6") +
      Logged("AllReduce", 8) + Logged("AllGather", 8) +
      Info("AllReduce: 32 Bytes -> Algo NVLS_TREE proto SIMPLE channel{Lo..Hi}={0..15}") +
      Info("AllGather: 32 Bytes -> Algo RING proto LL channel{Lo..Hi}={16..19} cgaClusterSize 4") +
      Logged("AllReduce", 8) +
      Info("AllReduce [Symmetric]: 32 Bytes -> Kernel AllReduce_AGxLL_R nchannels 2 nthreads 512") +
      Logged("AllReduce", 8));
  EXPECT_EQ(ChoicesOf(trace), (Choices{{Algorithm::kRing, Protocol::kSimple},
                                       {Algorithm::kPat, Protocol::kSimple},
                                       {Algorithm::kNvlsTree, Protocol::kSimple, 16},
                                       kRingLl,
                                       {Algorithm::kSymmetric, Protocol::kUnknown, 2},
                                       {}}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kChoicesWithoutCall), 0);
}

TEST(RecordedChoice, ALineThatFitsNoCallOfARankZeroIsCounted) {
  const std::string summed = Info("64 Bytes -> Algo 0 proto 0 time 9");
  const Trace fused = ReadLog(Logged("AllReduce", 8) + Logged("AllReduce", 8) + summed);
  EXPECT_EQ(ChoicesOf(fused), Choices(2));
  EXPECT_EQ(CountOfNotes(fused.notes, NoteId::kChoicesWithoutCall), 1);
  EXPECT_EQ(ChoicesOf(ReadLog(Logged("AllReduce", 16) + summed, 1)), Choices(1));
}

TEST(RecordedChoice, ALogsAddressesShowWhatIsInPlace) {
  const Trace trace = ReadLog(
      Logged("AllReduce", 8) + Logged("AllReduce", 8, "0x1000", "0x1020") +
      Logged("AllGather", 8, "0x1060", "0x1000") + Logged("AllGather", 8, "0x1080", "0x1000") +
      Logged("ReduceScatter", 8, "0x1000", "0x1020") + Logged("Broadcast", 8, "(nil)"));
  std::vector<Buffers> buffers;
  for (const Call& call : CallsOf(trace, trace.ranks[0])) buffers.push_back(call.buffers);
  using enum Buffers;
  EXPECT_EQ(buffers,
            (std::vector{kInPlace, kOutOfPlace, kInPlace, kOutOfPlace, kInPlace, kUnknown}));
}

TEST(RecordedChoice, AKernelsNameGivesOnlyAnAlgorithmThatHasAKernelOfItsOwn) {
  using enum Algorithm;
  for (const auto& [name, algorithm] : std::vector<std::pair<std::string_view, Algorithm>>{
           {"ncclAllReduceTreeLLKernel_sum_f32(ncclColl)", kTree},
           {"ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)", kRing},
           {"ncclKernel_AllReduce_NVLS_TREE_LL_Sum_half(ncclDevComm*)", kNvlsTree},
           {"ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*)", kUnknown},
           {"ncclDevKernel_AllReduce_Sum_f32_TREE_LL(ncclDevComm*)", kTree},
           {"ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", kUnknown},
           {"ncclDevKernel_AllGather_RING_LL(ncclDevComm*)", kUnknown},
           {"ncclSymkDevKernel_AllGather_LLMC(ncclSymkDevWorkArgs4K)", kSymmetric}}) {
    EXPECT_EQ(ChoiceInKernelName(name), Choice{algorithm}) << name;
  }
}

TEST(RecordedChoice, AProfileGivesItsVersionAndItsKernelsAlgorithms) {
  ProfileWriter profile(0, 2, R"("nccl_version": "2.21.5")");
  profile.ParamComms("allreduce", 1000)
      .Annotation("nccl:all_reduce", 1010, 30)
      .Kernel(1020, 1100, 7, 20, "ncclDevKernel_AllReduce_Sum_f32_TREE_LL");
  const Trace trace = profile.Read();
  EXPECT_EQ(trace.nccl_version, "2.21.5");
  EXPECT_EQ(ChoicesOf(trace), Choices{{Algorithm::kTree}});
}

TEST(RecordedChoice, TheInspectorNamesIt) {
  const Trace trace = ReadFiles(
      {{"n.log",
        R"({"header":{"id":"0xa","rank":0,"n_ranks":2},"coll_perf":{"coll":"AllReduce","coll_sn":0,)"
        R"("coll_msg_size_bytes":8,"coll_algo":"RING","coll_proto":"LL",)"
        R"("event_trace_ts":{"kernel_events":[{},{},{},{}]}}})"}});
  EXPECT_EQ(ChoicesOf(trace), Choices{kRingLl});
}

TEST(NcclVersion, ComesFromCodesLogsAndDumps) {
  EXPECT_EQ(NcclVersionOf(22703), "2.27.3");
  EXPECT_EQ(NcclVersionOf(2708), "2.7.8");
  EXPECT_EQ(NcclVersionOf("2.27"), "");
  for (const std::string& line :
       {Info("NCCL version 2.20.5+cuda12.4"), std::string("0: NCCL version 2.20.5+cuda12.4\n"),
        std::string("RCCL version : 2.20.5-HEAD:1234\n")}) {
    EXPECT_EQ(ReadLog(line + Logged("AllReduce", 8)).nccl_version, "2.20.5") << line;
  }
  const auto dump = [](std::string_view key, std::string_view version) {
    return fmt::format(
        R"({{"{}": "{}", "pg_config": {{"0": {{"desc": "default_pg", "ranks": "[0, 1]"}}}}, )"
        R"("entries": [{{"record_id": 0, "process_group": ["0", ""], "collective_seq_id": 1, )"
        R"("profiling_name": "nccl:all_reduce", "input_sizes": [[2]], "output_sizes": [[2]], )"
        R"("input_dtypes": ["Half"], "output_dtypes": ["Half"], "state": "completed"}}]}})",
        key, version);
  };
  const Trace trace = ReadFiles({{"trace_0", dump("nccl_version", "2.26.2")},
                                 {"trace_1", dump("comm_lib_version", "2.27.3")}});
  EXPECT_EQ(trace.nccl_version, "2.26.2");
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kNcclVersionsDiffer), 1);
}

// Four ranks with a call on the job and one on each pair. Only the pairs' first ranks log a choice.
Trace JobWithChoices() {
  const std::vector<Call> silent = {Collective(Op::kAllReduce, 4096, 4),
                                    Collective(Op::kAllGather, 4096, 2, 1)};
  std::vector<Call> logging = silent;
  for (Call& call : logging) call.choice = kRingLl;
  logging[0].buffers = Buffers::kInPlace;
  Trace trace = TraceOf({logging, silent, logging, silent}, {{{0, 1}, {2, 3}}});
  trace.nccl_version = "2.27.3";
  return trace;
}

TEST(RecordedChoice, MembersMayDiffer) {
  EXPECT_EQ(ChoicesOf(PrepareToRun(JobWithChoices()).trace), Choices(2, kRingLl));
}

TEST(RecordedChoice, AnExportThatLosesItSaysSo) {
  const TempFolder folder;
  const Notes notes = ExportTrace(JobWithChoices(), ExportFormat::kParam, folder.PathOf("job"));
  EXPECT_EQ(CountOfNotes(notes, NoteId::kExportedWithoutChoices), 4);
}

TEST(RecordedChoice, AWhatIfClearsItOnlyOnTheCallsThatItChanges) {
  const Trace cast =
      ApplyWhatIfs(JobWithChoices(), {.casts = {{Op::kAllReduce, Dtype::kBfloat16}}});
  EXPECT_EQ(ChoicesOf(cast), (Choices{{}, kRingLl}));
  const Trace grown = ApplyWhatIfs(JobWithChoices(), {.ranks = 8});
  EXPECT_EQ(ChoicesOf(grown), (Choices{{}, kRingLl}));
  EXPECT_EQ(grown.nccl_version, "2.27.3");

  Call small = Collective(Op::kAllReduce, 64, 2);
  small.choice = kRingLl;
  const Trace fused =
      ApplyWhatIfs(TraceOf({{small, small}, {small, small}}), {.fuse_below_bytes = 1024});
  EXPECT_EQ(ChoicesOf(fused), Choices(1));
}

}  // namespace
}  // namespace commreplay
