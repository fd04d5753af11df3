// Profiles of jobs that use torchcomms, or libraries other than NCCL.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <utility>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"
#include "trace/formats/common/other_libraries.h"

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

std::string Libraries(const Trace& trace) {
  std::vector<std::string> names;
  for (const Call& call : CallsOf(trace, trace.ranks.front()))
    names.emplace_back(Name(call.library));
  return Join(names, " ");
}

ProfileWriter& Copy(ProfileWriter& profile, int launched, int start, int bytes) {
  const std::string args =
      fmt::format(R"("correlation": {}, "bytes": {}, "stream": 7)", launched, bytes);
  return profile.Event("cuda_runtime", "cudaMemcpyAsync", launched, 2, args)
      .Event("gpu_memcpy", "Memcpy DtoD (Device -> Device)", start, 30, args);
}

TEST(KinetoLibraries, TheirKernelsAreTimedCallsInOrderOfIssue) {
  ProfileWriter profile(0, 8);
  profile.Kernel(30, 40, 25, 9, "void deep_ep::internode_ll::dispatch<true>()")
      .Call("allreduce", 1000, "", 20)
      .Kernel(2000, 2010, 5, 7, "triton_poi_fused_all_reduce_0")
      .Kernel(2100, 2110, 26, 7, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL")
      .Kernel(2200, 2210, 9, 7, "nvshmemi_signal_wait_until_on_stream_kernel");
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "all_to_all all_reduce all_reduce");
  EXPECT_EQ(Libraries(trace), "deepep backend direct_nccl");
  EXPECT_EQ(DurationsUs(trace), (Numbers{25, 20, 26}));
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{-1, 400, -1}));
  EXPECT_EQ(GroupOfCall(trace, 0).size, 8);
  EXPECT_EQ(trace.notes.Count(NoteId::kLibraryGroupAssumed), 2);
  EXPECT_EQ(trace.notes.Count(NoteId::kTrafficBypassedNccl), 1);
}

TEST(KinetoLibraries, AnOperatorOrAStagingCopyGivesTheSizeAndTheKernelsNameTheGroup) {
  constexpr std::string_view kKernel = "void vllm::cross_device_reduce_1stage<half, 4>(int)";
  ProfileWriter profile(5, 8);
  profile.Operator("vllm::all_reduce", 100, 50, Shapes(R"("c10::Half", "")", "[8, 16], []"))
      .Kernel(110, 120, 5, 7, kKernel)
      .Operator("_C_custom_ar::all_reduce", 200, 50);
  Copy(profile, 210, 220, 512).Kernel(220, 260, 6, 7, kKernel).Kernel(300, 310, 7, 7, kKernel);
  const Trace trace = profile.Read();
  EXPECT_EQ(Libraries(trace), "vllm vllm vllm");
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{256, 512, -1}));
  EXPECT_EQ(DurationsUs(trace), (Numbers{5, 6, 7}));
  EXPECT_EQ(GroupOfCall(trace, 0).members, (std::vector{4, 5, 6, 7}));
}

TEST(KinetoLibraries, AnOperatorOfAsynchronousTensorParallelismIsOneCallOfItsCopies) {
  ProfileWriter profile(0, 8);
  profile.Call("allreduce", 10, R"("Group size": 4)")
      .Operator("symm_mem::fused_matmul_reduce_scatter", 200, 50, Shapes(R"("float")", "[9, 9]"))
      .Kernel(205, 290, 5, 7, "c10d::symmetric_memory::barrier_kernel(int)");
  for (const int launched : {210, 220, 230, 260})
    Copy(profile, launched, 10 * launched - 1800, 1000);
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "all_reduce reduce_scatter");
  EXPECT_EQ(Libraries(trace), "backend symmetric_memory");
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{400, 4000}));
  EXPECT_EQ(DurationsUs(trace), (Numbers{10, 240}));
}

TEST(KinetoLibraries, OnlyAJobThatMayBeSmallIsSaidToHaveOneGpu) {
  const auto error = [](int ranks, std::string_view kernel) {
    return ErrorOf([&] { (void)ProfileWriter(0, ranks).Kernel(0, 9, 5, 7, kernel).Read(); });
  };
  EXPECT_TRUE(Mentions(error(1, "gemm"), {"one GPU"}));
  EXPECT_FALSE(Mentions(error(64, "gemm"), {"one GPU"}));
  EXPECT_FALSE(Mentions(error(1, "ncclDevKernel_SendRecv"), {"one GPU"}));
  EXPECT_FALSE(Mentions(error(1, "nvshmemi_signal"), {"one GPU"}));
  EXPECT_TRUE(Mentions(error(64, "nvshmemi_signal"), {"NVSHMEM"}));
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
