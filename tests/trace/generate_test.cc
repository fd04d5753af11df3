#include <algorithm>

#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/generate/llm.h"
#include "trace/generate/program_builder.h"
#include "trace/generate/routing.h"
#include "trace/generate/sweep.h"
#include "trace/transform/fit.h"
#include "trace/transform/select.h"

namespace commreplay {
namespace {

std::vector<Call> CallsOn(const Trace& trace, int32_t rank, const std::string& group) {
  std::vector<Call> calls;
  for (const Call& call : CallsOf(trace, trace.ranks[rank])) {
    if (GroupOf(trace, trace.ranks[rank], call).name == group) calls.push_back(call);
  }
  return calls;
}

std::string OpsOf(const std::vector<Call>& calls) {
  std::string ops;
  for (const Call& call : calls) ops += (ops.empty() ? "" : " ") + std::string(Name(call.op));
  return ops;
}

// Whether the trace runs as it stands: nothing is filled in, completed or put in another order.
bool RunsUnchanged(const Trace& trace) { return PrepareToRun(trace).trace.notes == trace.notes; }

TEST(ProgramBuilder, KeepsComputeOnItsSideOfAWait) {
  Program program;
  ProgramBuilder builder(program);
  ProgramBuilder::InFlight in_flight;
  builder.Start(Collective(Op::kAllGather, 8, 2), in_flight);
  builder.Compute(30);
  builder.Await(in_flight);
  builder.Compute(4);
  builder.Run(Collective(Op::kAllReduce, 8, 2));
  Trace trace = TraceOf({program.calls, program.calls});
  trace.work = {std::move(builder).Finish()};
  trace.ranks[0].work = 0;
  EXPECT_EQ(ReadyTimesNs(trace, 10), (std::vector<int64_t>{0, 34, 44}));
  EXPECT_EQ(ReadyTimesNs(trace, 50), (std::vector<int64_t>{0, 54, 104}));
}

TEST(Sweep, ASizeIsTheLargerBuffer) {
  const Trace trace = GenerateSweep(
      {.ops = {Op::kAllReduce, Op::kAllGather}, .sizes_bytes = {0, 4, 100}, .ranks = 3});
  EXPECT_EQ(trace.programs[0].calls,
            (std::vector{Collective(Op::kAllReduce, 0, 3), Collective(Op::kAllReduce, 4, 3),
                         Collective(Op::kAllReduce, 100, 3), Collective(Op::kAllGather, 0, 3),
                         Collective(Op::kAllGather, 4, 3), Collective(Op::kAllGather, 32, 3)}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSizesRoundedToElements), 2);
}

TEST(Sweep, EveryOpRunsInStridedGroups) {
  for (int op = 0; op < kOpCount; ++op) {
    const Trace trace = GenerateSweep({.ops = {static_cast<Op>(op)},
                                       .sizes_bytes = {96},
                                       .iterations = 2,
                                       .ranks = 12,
                                       .group_size = 3,
                                       .group_stride = 2});
    EXPECT_EQ(trace.groups[trace.ranks[9].groups[0]].members, (std::vector{7, 9, 11}));
    EXPECT_TRUE(RunsUnchanged(trace)) << op;
  }
  EXPECT_TRUE(
      Mentions(ErrorOf([] { GenerateSweep({.ranks = 8, .group_size = 3}); }), {"groups of 3"}));
}

// 16 tokens of 8 values, 2 bytes each. A dense layer has 4 x 64 + 3 x 8 x 32 = 1,024 parameters.
Llm Tiny() { return {.layers = 2, .hidden = 8, .ffn = 32, .vocabulary = 0, .sequence_length = 16}; }

TEST(Llm, EveryShapeRunsAsItStands) {
  for (int shape = 1; shape < 2 * 4 * 3 * 3 * 3; ++shape) {
    int rest = shape;
    const auto take = [&](int choices) { return std::exchange(rest, rest / choices) % choices; };
    Llm llm = Tiny();
    llm.tp = 1 + take(2);
    llm.pp = 1 + take(4);
    llm.dp = 1 << take(3);
    llm.microbatches = 1 + 2 * take(3);
    llm.sharding = static_cast<Sharding>(take(3));
    llm.layers = 5;
    llm.steps = 1 + shape % 2;
    llm.vocabulary = shape % 3 * 10;
    llm.sequence_parallel = shape % 5 < 2;
    if (llm.dp > 1 && shape % 7 < 4) {
      llm.ep = 2;
      llm.experts = 4;
      llm.routing_skew = shape % 7 * 0.2;
    }
    if (llm.tp * llm.pp * llm.dp > 1) {
      EXPECT_TRUE(RunsUnchanged(GenerateLlm(llm))) << shape;
    }
  }
}

TEST(Llm, RanksOfAStageShareOneProgram) {
  Llm llm = Tiny();
  llm.tp = 8;
  llm.pp = llm.layers = 16;
  llm.dp = 130;
  const Trace trace = GenerateLlm(llm);
  EXPECT_EQ(trace.ranks.size(), 16'640);
  EXPECT_EQ(trace.programs.size(), 16);
  for (const GroupId id : trace.ranks[5000].groups) {
    const Group& group = trace.groups[id];
    EXPECT_EQ(Stride(group), group.name == "data" ? 8 : group.name == "pipeline" ? 1040 : 1);
  }
}

TEST(Llm, TensorParallelismReducesActivationsFourTimesALayer) {
  Llm llm = Tiny();
  llm.tp = 2;
  llm.tflops = 1e-3;  // An operation a nanosecond.
  const std::vector<Call> calls = CallsOn(GenerateLlm(llm), 0, "tensor");
  ASSERT_EQ(calls.size(), 8);
  EXPECT_EQ(calls[0].in_bytes, 256);
  const std::vector<int64_t> ready_ns = ReadyTimesNs(GenerateLlm(llm));
  EXPECT_EQ(ready_ns[1] - ready_ns[0], 2 * 16 * 768 / 2);
  EXPECT_EQ(ready_ns[4] - ready_ns[3], 2 * (ready_ns[1] - ready_ns[0]));
  llm.layers = 1;
  llm.sequence_parallel = true;
  EXPECT_EQ(OpsOf(CallsOn(GenerateLlm(llm), 0, "tensor")),
            "all_gather reduce_scatter all_gather reduce_scatter "
            "all_gather all_gather reduce_scatter all_gather all_gather reduce_scatter");
}

TEST(Llm, GradientsFillTheReductionsAndCallsNameTheirSites) {
  Llm llm = Tiny();
  llm.dp = 4;
  llm.tflops = 1e-3;
  const Trace trace = GenerateLlm(llm);
  ASSERT_EQ(trace.work.size(), 1);
  const WorkGraph& graph = trace.work[0];
  const std::vector<ActivityId> calls = CallActivities(graph);
  ASSERT_EQ(graph.gradients.size(), 2 * llm.layers);
  EXPECT_EQ(graph.gradients[0].bytes + graph.gradients[1].bytes,
            *trace.programs[0].calls[0].in_bytes);
  EXPECT_LT(graph.gradients[0].after, graph.gradients[1].after);
  EXPECT_LT(graph.gradients[1].after, calls[0]);
  EXPECT_EQ(graph.labels[graph.activities[calls[0]].label], "gradient reduction");
}

TEST(Llm, ThePipelineRunsOneForwardOneBackward) {
  Llm llm = Tiny();
  llm.pp = llm.layers = llm.microbatches = 3;
  std::string order;
  for (const Call& call : CallsOn(GenerateLlm(llm), 1, "pipeline")) {
    order += (call.op == Op::kSend ? " >" : " <") + std::to_string(*call.peer);
    if (call.coalesced) order += "b";
  }
  EXPECT_EQ(order, " <0 >2 <0 >2b <2b >0b <0b >2b <2b >0 <2 >0");
}

TEST(Llm, ShardingChoosesTheDataParallelCalls) {
  Llm llm = Tiny();
  llm.dp = 4;
  llm.microbatches = 2;
  const std::vector<Call> plain = CallsOn(GenerateLlm(llm), 0, "data");
  EXPECT_EQ(OpsOf(plain), "all_reduce all_reduce");
  EXPECT_EQ(plain[0].in_bytes, 4096);
  EXPECT_EQ(plain[0].wait_after, 1);
  llm.sharding = Sharding::kOptimizer;
  EXPECT_EQ(OpsOf(CallsOn(GenerateLlm(llm), 0, "data")),
            "reduce_scatter reduce_scatter all_gather all_gather");
  llm.sharding = Sharding::kFull;
  llm.microbatches = 1;
  const std::vector<Call> full = CallsOn(GenerateLlm(llm), 0, "data");
  EXPECT_EQ(OpsOf(full),
            "all_gather all_gather all_gather all_gather reduce_scatter reduce_scatter");
  EXPECT_EQ(full[0].out_bytes, 2048);
  EXPECT_EQ(full[0].wait_after, 1);  // The next layer's is on its way first.
}

Llm TinyWithExperts() {
  Llm llm = Tiny();
  llm.dp = llm.ep = 4;
  llm.experts = 8;
  llm.top_k = 2;
  llm.sequence_length = 280;
  return llm;
}

TEST(Llm, ExpertTrafficIsCountedOnEitherBasis) {
  Llm llm = TinyWithExperts();
  EXPECT_EQ(RoutingOfLayer(llm, 0).copies, std::vector<double>(4, 140));
  EXPECT_EQ(GenerateLlm(llm).expert_basis, ExpertBasis::kPerAssignment);
  // Of the 28 pairs of experts, 13 include one of a rank's two.
  llm.expert_basis = ExpertBasis::kRankDeduplicated;
  llm.dispatch_dtype = Dtype::kFloat8E4m3;
  const Trace trace = GenerateLlm(llm);
  EXPECT_EQ(trace.expert_basis, ExpertBasis::kRankDeduplicated);
  const std::vector<Call> calls = CallsOn(trace, 0, "expert");
  ASSERT_EQ(calls.size(), 8);
  EXPECT_TRUE(calls[0].even);
  EXPECT_EQ(calls[0].in_bytes, 4 * 130 * (8 + 4));
  EXPECT_EQ(calls[1].in_bytes, 4 * 130 * 8 * 2);
}

TEST(Llm, FewerTokensThanRanksAreNotRoundedUp) {
  Llm llm = TinyWithExperts();
  llm.sequence_length = 1;
  EXPECT_EQ(CallsOn(GenerateLlm(llm), 0, "expert")[0].in_bytes, llm.top_k * llm.hidden * 2);
}

TEST(Llm, SkewOrCountsSetTheLoad) {
  Llm llm = TinyWithExperts();
  llm.routing_skew = 0.6;
  const std::vector<double> copies = RoutingOfLayer(llm, 1).copies;
  for (const size_t rank : {0, 1, 2, 3}) EXPECT_DOUBLE_EQ(copies.at(rank), rank == 1 ? 224 : 112);
  llm.routing_skew = 0;
  llm.expert_tokens = {{1, 1, 0, 0, 2, 2, 0, 2}};
  const Trace trace = GenerateLlm(llm);
  const std::vector<Splits>& splits = trace.programs[trace.ranks[2].program].splits;
  const std::vector<int64_t> out = {140 * 16, 0, 280 * 16, 140 * 16};
  const std::vector<int64_t> in(4, 280 * 16);
  EXPECT_EQ(splits[0], (Splits{out, in}));
  EXPECT_EQ(splits[1], (Splits{in, out}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kExpertCountsReused, "1 layer"), 1);
}

TEST(Llm, AnImpossibleShapeNamesItsFlag) {
  const auto error_with = [](auto Llm::*field, auto value) {
    Llm llm = TinyWithExperts();
    llm.*field = value;
    return ErrorOf([&] { GenerateLlm(llm); });
  };
  EXPECT_TRUE(Mentions(error_with(&Llm::dp, 6), {"--ep 4", "--dp 6"}));
  EXPECT_TRUE(Mentions(error_with(&Llm::experts, 6), {"6 experts"}));
  EXPECT_TRUE(Mentions(error_with(&Llm::top_k, 9), {"--top-k"}));
  EXPECT_TRUE(Mentions(error_with(&Llm::pp, 3), {"--layers 2"}));
  EXPECT_TRUE(Mentions(error_with(&Llm::routing_skew, 3.5), {"at most 3"}));
  EXPECT_TRUE(Mentions(error_with(&Llm::tp, 1 << 20), {"limit"}));
  EXPECT_TRUE(Mentions(error_with(&Llm::microbatches, 1 << 30), {"limits", "--microbatches"}));
}

TEST(Llm, MicrobatchesShareTheirSplits) {
  const Trace trace = GenerateLlm(
      {.dp = 4, .ep = 4, .layers = 2, .microbatches = 16, .experts = 4, .routing_skew = 0.5});
  const auto expect_shared = [](const Trace& of) {
    // A dispatch and a return for each layer.
    for (const Program& program : of.programs) EXPECT_LE(program.splits.size(), 4U);
  };
  expect_shared(trace);
  expect_shared(PrepareToRun(trace).trace);
  expect_shared(FitToRanks(trace, 8));
  expect_shared(Select(trace, {.ops = {Op::kAllToAll}}));
}

}  // namespace
}  // namespace commreplay
