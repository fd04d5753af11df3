// Buffers and reductions that a PyTorch profile implies, and --reduction.

#include <fmt/core.h>

#include <string>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/formats/common/cuda_names.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {
namespace {

using enum Reduction;

template <typename T>
std::vector<T> FieldOfCalls(const Trace& trace, T Call::*field) {
  std::vector<T> values;
  for (const Call& call : CallsOf(trace, trace.ranks.at(0))) values.push_back(call.*field);
  return values;
}

std::string Sizes(int in, int out, std::string_view dtype = "Float") {
  return fmt::format(R"("In msg nelems": {}, "Out msg nelems": {}, "dtype": "{}")", in, out, dtype);
}

TEST(Implied, OneTensorAndFsdp2sShardAreInPlace) {
  ProfileWriter profile;
  profile.Call("allreduce", 0).Call("broadcast", 1000).Call("_allgather_base", 2000, Sizes(4, 8));
  profile.Annotation("FSDP::all_gather (layers.0)", 2900, 500)
      .Call("_allgather_base", 3000, Sizes(4, 8));
  EXPECT_EQ(
      FieldOfCalls(profile.Read(), &Call::buffers),
      (std::vector{Buffers::kInPlace, Buffers::kInPlace, Buffers::kUnknown, Buffers::kInPlace}));
}

TEST(Implied, Fsdp2AveragesOnlyInTypesThatCannotOverflow) {
  ProfileWriter profile;
  profile.Annotation("FSDP::post_backward_reduce (layers.0)", 0, 4000)
      .Call("_reduce_scatter_base", 100, Sizes(8, 4, "BFloat16"))
      .Call("allreduce", 1000)
      .Call("_reduce_scatter_base", 2000, Sizes(8, 4, "Half"));
  profile.Annotation("FullyShardedDataParallel._post_backward_hook", 4900, 500)
      .Call("_reduce_scatter_base", 5000, Sizes(8, 4));
  const Trace trace = profile.Read();
  EXPECT_EQ(FieldOfCalls(trace, &Call::reduction),
            (std::vector{kAverage, kAverage, kUnknown, kUnknown}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFsdpAverages), 2);
}

TEST(Implied, ASymmetricKernelsNameOverrulesFsdp2sDefault) {
  ProfileWriter profile;
  profile.Annotation("FSDP::post_backward_reduce", 0, 4000)
      .ParamComms("_reduce_scatter_base", 100, Sizes(8, 4))
      .Kernel(120, 200, 10, 20, "ncclSymkDevKernel_ReduceScatter_LDMC_sum_f32")
      .Call("allreduce", 1000);
  const Trace trace = profile.Read();
  EXPECT_EQ(FieldOfCalls(trace, &Call::reduction), (std::vector{kSum, kUnknown}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFsdpAverages), 0);
}

TEST(Implied, OtherKernelsNamesTellNoReduction) {
  EXPECT_EQ(ReductionInKernelName("ncclSymkDevKernel_ReduceScatter_LD_avg_bf16(Args)"), kAverage);
  EXPECT_EQ(ReductionInKernelName("ncclDevKernel_ReduceScatter_Sum_f32_RING_LL"), kUnknown);
  EXPECT_EQ(ReductionInKernelName("ncclAllReduceRingLLKernel_sum_f32"), kUnknown);
}

TEST(ReductionWhatIf, SetsOneOpsReduction) {
  const std::vector calls = {Collective(Op::kReduceScatter, 8, 2),
                             Collective(Op::kAllReduce, 8, 2)};
  const Trace trace = TraceOf({calls, calls});
  const WhatIfs what_ifs{.reductions = {{Op::kReduceScatter, kAverage}}};
  const Trace changed = ApplyWhatIfs(trace, what_ifs);
  EXPECT_EQ(FieldOfCalls(changed, &Call::reduction), (std::vector{kAverage, calls[1].reduction}));
  EXPECT_EQ(CountOfNotes(changed.notes, NoteId::kReductionSet), 2);
  EXPECT_EQ(FlagsOf(what_ifs), (std::vector<std::string>{"--reduction", "reduce_scatter=average"}));
  EXPECT_EQ(CountOfNotes(ApplyWhatIfs(changed, what_ifs).notes, NoteId::kNothingToChange), 1);
  EXPECT_THROW(ApplyWhatIfs(trace, {.reductions = {{Op::kAllGather, kSum}}}), Error);
}

}  // namespace
}  // namespace commreplay
