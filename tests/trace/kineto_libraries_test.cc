// Profiles of jobs that use torchcomms, or libraries other than NCCL.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <utility>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/formats/pytorch/other_libraries.h"

namespace commreplay {
namespace {

TEST(KinetoLibraries, ANameGivesTheLibraryAndTheOp) {
  const std::pair<std::string_view, Traffic> names[] = {
      {"void dpsk::ep::internode::cached_notify<false>(int)", {Library::kDeepEp, Op::kAllToAll}},
      {"void deep_ep::internode_ll::combine<7168>(void*)", {Library::kDeepEp, Op::kAllToAll}},
      {"void deep_ep::elastic::hybrid_dispatch_impl<1>()", {Library::kDeepEp, Op::kAllToAll}},
      {"void deep_ep::legacy::intranode::barrier<8>(int**)", {Library::kDeepEp, Op::kBarrier}},
      {"void hybrid_ep::dispatch_kernel<char>(Params)", {Library::kHybridEp, Op::kAllToAll}},
      {"nvshmemi_proxy_rma_entrypoint(void*)", {Library::kNvshmem}},
      {"void (anonymous namespace)::two_shot_all_reduce_kernel_inplace<float>()",
       {Library::kSymmetricMemory, Op::kAllReduce}},
      {"symm_mem::fused_matmul_reduce_scatter", {Library::kSymmetricMemory, Op::kReduceScatter}},
      {"void vllm::cross_device_reduce_2stage<half, 8>()", {Library::kVllm, Op::kAllReduce}},
      {"_ZN5aiter26cross_device_reduce_1stageIfLi8EEEv", {Library::kAiter, Op::kAllReduce}},
      {"void tensorrt_llm::kernels::oneShotAllReduceKernel<half>()",
       {Library::kTensorRtLlm, Op::kAllReduce}},
      {"void flashinfer::trtllm_allreduce_fusion::allreduce_fusion_kernel<1>()",
       {Library::kFlashInfer, Op::kAllReduce}}};
  for (const auto& [name, traffic] : names) EXPECT_EQ(TrafficOf(name), traffic) << name;
}

TEST(KinetoLibraries, ComputeIsNoTraffic) {
  for (const std::string_view name :
       {"triton_poi_fused_add_all_reduce_mul_0", "fused_all_reduce_residual", "small_reduce_kernel",
        "void norm<AllReduceParams>(AllGather*)", "void dpsk::ep::cuda::get_dispatch_layout<8>()",
        "void dpsk::grouped_gemm::cuda::utils::transpose<4>()", "void hybrid_ep::scan<1>()",
        "symm_mem::memset32_"}) {
    EXPECT_FALSE(TrafficOf(name)) << name;
  }
}

TEST(KinetoLibraries, EachLibraryHasANoteWithItsTime) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000, "", 20)
      .Kernel(30, 40, 25, 7, "void deep_ep::internode_ll::dispatch<true>()")
      .Kernel(50, 70, 25, 7, "void deep_ep::internode_ll::combine<true>()")
      .Operator("symm_mem::fused_all_gather_matmul", 200, 50)
      .Event("cuda_runtime", "cudaMemcpyAsync", 210, 2, R"("correlation": 1)")
      .Event("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 300, 30, R"("correlation": 1)")
      .Event("cuda_runtime", "cudaMemcpyAsync", 260, 2, R"("correlation": 2)")
      .Event("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 400, 30, R"("correlation": 2)");
  const Notes notes = profile.Read().notes;
  EXPECT_EQ(notes.Count(NoteId::kTrafficBypassedNccl), 3);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kTrafficBypassedNccl, "50%"), 2);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kTrafficBypassedNccl, "30%"), 1);
}

TEST(KinetoLibraries, OnlyAJobThatMayBeSmallIsSaidToHaveOneGpu) {
  const auto error = [](int ranks, std::string_view kernel) {
    return ErrorOf([&] { (void)ProfileWriter(0, ranks).Kernel(0, 9, 5, 7, kernel).Read(); });
  };
  EXPECT_TRUE(Mentions(error(1, "gemm"), {"one GPU"}));
  EXPECT_FALSE(Mentions(error(64, "gemm"), {"one GPU"}));
  EXPECT_FALSE(Mentions(error(1, "ncclDevKernel_SendRecv"), {"one GPU"}));
  EXPECT_FALSE(Mentions(error(1, "deep_ep::intranode::combine"), {"one GPU"}));
  EXPECT_TRUE(Mentions(error(64, "deep_ep::intranode::combine"), {"DeepEP"}));
}

// Each tensor's length is a "split".
std::string Lengths(int rank, const Numbers& in, const Numbers& out) {
  std::string args = fmt::format(R"("Rank": {}, "Global rank start": -1)", rank);
  for (const auto& [side, lengths] : {std::pair("In", in), std::pair("Out", out)}) {
    int64_t total = 0;
    std::string list;
    for (const int64_t length : lengths) {
      total += length;
      list += fmt::format("{}{}", list.empty() ? "" : ", ", length);
    }
    args += fmt::format(R"(, "{0} msg nelems": {1}, "{0} split size": "[{2}]")", side, total, list);
  }
  return args;
}

std::string TorchcommsProfile(int rank) {
  const int64_t share = rank == 0 ? 3 : 7;
  return ProfileWriter(rank, 2)
      .ParamComms("all_gather", 1000, Lengths(rank, {5, 5}, {5}))
      .ParamComms("all_to_all_single", 2000, Lengths(rank, {8}, {8}))
      .ParamComms("all_to_all_v_single", 3000, Lengths(rank, {share}, {10 - share}))
      .ParamComms("all_gather_v", 4000, Lengths(rank, {3, 7}, {share}))
      .ParamComms("batch_op_issue", 5000, Lengths(rank, {share}, {10 - share}))
      .ParamComms("broadcast", 6000, Lengths(rank, {2}, {2}))
      .ParamComms("relay", 7000, Lengths(rank, {2}, {2}))
      .Text();
}

TEST(KinetoTorchcomms, ItsOpsHaveTheirTrueBuffersAndMatch) {
  const Trace trace =
      ReadFiles({{"a.json", TorchcommsProfile(0)}, {"b.json", TorchcommsProfile(1)}});
  EXPECT_EQ(Ops(trace), "all_gather all_to_all all_to_all broadcast broadcast send recv broadcast");
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{20, 32, 12, 12, 28, 12, -1, 8}));
  EXPECT_EQ(Each(trace, &Call::out_bytes), (Numbers{40, 32, 28, 12, 28, -1, 28, 8}));
  EXPECT_EQ(Each(trace, &Call::coalesced), (Numbers{-1, -1, -1, 0, 0, 1, 1, -1}));
  EXPECT_TRUE(CallsOf(trace, trace.ranks[0])[1].even);
  EXPECT_FALSE(CallsOf(trace, trace.ranks[0])[2].even);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnknownOp, "relay"), 2);
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 8);
}

TEST(KinetoTorchcomms, NumbersThatCountAWholeProcessAreDropped) {
  ProfileWriter profile;
  profile.ParamComms("all_reduce", 1000, Lengths(0, {4}, {4}) + R"(, "Seq": 7)")
      .ParamComms("barrier", 2000, Lengths(0, {}, {}) + R"(, "Seq": 9)")
      .ParamComms("allreduce", 3000, R"("Process Group Name": "c10d", "Seq": 3)");
  EXPECT_EQ(Each(profile.Read(), &Call::sequence), (Numbers{-1, -1, 3}));
}

}  // namespace
}  // namespace commreplay
