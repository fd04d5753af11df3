#include "cli/command.h"
#include "cli/flags/trace.h"
#include "cli/flags/trace_output.h"
#include "report/imbalance/expert_counts.h"
#include "trace/base/limits.h"
#include "trace/generate/experts.h"

namespace commreplay {
namespace {

// Far past any model, and small enough that products of them fit in 64 bits.
constexpr int32_t kMaxWidth = 1 << 20;
constexpr int32_t kMaxCount = 1 << 14;
constexpr int32_t kMaxSequenceLength = 1 << 24;

void ReadCount(const Arguments& arguments, std::string_view flag, int32_t least, int32_t most,
               int32_t& value) {
  value = static_cast<int32_t>(arguments.Integer(flag, least, most).value_or(value));
}

Llm DenseModelFrom(const Arguments& arguments) {
  Llm llm;
  ReadCount(arguments, "tp", 1, kMaxRanks, llm.tp);
  ReadCount(arguments, "pp", 1, kMaxRanks, llm.pp);
  ReadCount(arguments, "ep", 1, kMaxCount, llm.ep);
  llm.dp = CountFrom(arguments, "dp", kMaxRanks).value_or(llm.ep);
  if (arguments.Text("sharding") == "optimizer") llm.sharding = Sharding::kOptimizer;
  if (arguments.Text("sharding") == "full") llm.sharding = Sharding::kFull;
  llm.sequence_parallel = arguments.Has("sequence-parallel");

  ReadCount(arguments, "layers", 1, kMaxCount, llm.layers);
  ReadCount(arguments, "hidden", 1, kMaxWidth, llm.hidden);
  llm.ffn = CountFrom(arguments, "ffn", kMaxWidth).value_or(llm.hidden * 7 / 2);
  ReadCount(arguments, "vocabulary", 0, kMaxWidth, llm.vocabulary);
  llm.dtype = DtypeFrom(arguments, "dtype", llm.dtype);
  llm.gradient_dtype = DtypeFrom(arguments, "gradient-dtype", llm.gradient_dtype);

  ReadCount(arguments, "steps", 1, kMaxCount, llm.steps);
  ReadCount(arguments, "microbatches", 1, kMaxCount, llm.microbatches);
  ReadCount(arguments, "microbatch-size", 1, kMaxCount, llm.microbatch_size);
  ReadCount(arguments, "sequence-length", 1, kMaxSequenceLength, llm.sequence_length);
  llm.tflops = arguments.Real("tflops", 1e-3, 1e9).value_or(llm.tflops);
  return llm;
}

FlagGroup ExpertFlags() {
  return {
      "Experts",
      {{"experts", "N", "The experts in a layer (as many as --ep, or as the counts have)."},
       {"top-k", "N", "The experts that a token chooses (2). Needed with counts that do not say."},
       {"expert-ffn", "N", "An expert's inner width (that of --ffn)."},
       {"dense-layers", "N", "The first N layers have no experts (0)."},
       {"dispatch-dtype", "TYPE", "The type in which tokens go to experts (that of --dtype)."},
       {"expert-basis", "per-assignment|rank-deduplicated",
        "Send a token once for each expert (the default), or once for each rank."},
       {"routing-skew", "X", "The hottest rank gets 1 + X times the mean load (0)."},
       {"expert-counts",
        "PATH",
        "Route as in TensorRT-LLM's or SGLang's expert counts.",
        {},
        Flag::kRepeatable}}};
}

ExpertOptions ExpertOptionsFrom(const Arguments& arguments) {
  ExpertOptions options{.experts = CountFrom(arguments, "experts", kMaxCount),
                        .top_k = CountFrom(arguments, "top-k", kMaxCount),
                        .expert_ffn = CountFrom(arguments, "expert-ffn", kMaxWidth),
                        .routing_skew = arguments.Real("routing-skew", 0, kMaxCount)};
  if (const auto layers = arguments.Integer("dense-layers", 0, kMaxCount)) {
    options.dense_layers = static_cast<int32_t>(*layers);
  }
  if (arguments.Has("dispatch-dtype")) {
    options.dispatch_dtype = DtypeFrom(arguments, "dispatch-dtype", Dtype::kUnknown);
  }
  for (const ExpertBasis basis : {ExpertBasis::kPerAssignment, ExpertBasis::kRankDeduplicated}) {
    if (arguments.Text("expert-basis") == Name(basis)) options.basis = basis;
  }
  if (const std::vector<std::string> paths = arguments.All("expert-counts"); !paths.empty()) {
    const ExpertCounts counts = ReadExpertCounts(paths);
    options.measured =
        MeasuredRouting{paths.front(), TokensOfLoadedLayers(counts), counts.experts_per_token};
  }
  return options;
}

ExitStatus Generate(const Arguments& arguments) {
  arguments.Require("output");
  const Llm dense = DenseModelFrom(arguments);
  const Llm llm = WithExperts(dense, ExpertOptionsFrom(arguments));
  WriteTrace(arguments, GenerateLlm(llm));
  return ExitStatus::kDone;
}

FlagGroup ParallelismFlags() {
  return {"Parallelism",
          {{"tp", "N", "Tensor-parallel ranks (1)."},
           {"pp", "N", "Pipeline stages, scheduled one forward, one backward (1)."},
           {"dp", "N", "Data-parallel replicas (as many as --ep)."},
           {"ep", "N", "Replicas that divide the experts among them (1); it must divide --dp."},
           {"sharding", "none|optimizer|full",
            "What replicas divide: nothing (DDP, the default), the optimizer's state (ZeRO-1), or "
            "parameters too (FSDP)."},
           {"sequence-parallel", "", "Divide tokens among tensor-parallel ranks between layers."}}};
}

FlagGroup ModelFlags() {
  return {"The model and its input",
          {{"layers", "N", "Transformer layers (32)."},
           {"hidden", "N", "The model's width (4096)."},
           {"ffn", "N", "The gated feed-forward network's inner width (3.5 times --hidden)."},
           {"vocabulary", "N", "Its size (128256); 0 leaves out the embedding and output layers."},
           {"dtype", "TYPE", "The type of activations and parameters (bfloat16)."},
           {"gradient-dtype", "TYPE", "The type in which gradients are reduced (float32)."},
           {"microbatches", "N", "Microbatches in a step (1)."},
           {"microbatch-size", "N", "Sequences in a microbatch (1)."},
           {"sequence-length", "N", "Tokens in a sequence (4096)."},
           {"steps", "N", "Training steps (1)."},
           {"tflops", "X", "The TFLOP/s that a GPU sustains, for --mode paced (400)."}}};
}

}  // namespace

Command GenerateLlmCommand() {
  return {.name = "generate llm",
          .summary = "Write a transformer's training step as a trace",
          .description =
              "The job has tp x pp x dp ranks, numbered as in Megatron-LM: tensor-parallel ranks "
              "are neighbours, and pipeline stages lie furthest apart.",
          .flags = {ParallelismFlags(), ModelFlags(), ExpertFlags(), TraceOutputFlags()},
          .examples = {"commreplay generate llm --tp 8 --pp 4 --dp 16 --layers 80 --hidden 8192 "
                       "--microbatches 16 -o dense.ctrace",
                       "commreplay generate llm --dp 64 --sharding full -o fsdp-64.ctrace",
                       "commreplay generate llm --dp 32 --ep 16 --experts 64 --top-k 4 "
                       "--routing-skew 0.5 -o experts.ctrace"},
          .run = Generate};
}

}  // namespace commreplay
