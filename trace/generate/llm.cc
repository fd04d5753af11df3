#include "trace/generate/llm.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/fill/matrix.h"
#include "trace/generate/llm_stage.h"

namespace commreplay {
namespace {

void CheckExperts(const Llm& llm) {
  if (llm.dp % llm.ep != 0) {
    throw Error("--ep {} must divide --dp {}: data-parallel ranks hold the experts among them",
                llm.ep, llm.dp);
  }
  if (llm.experts == 0) return;
  if (llm.experts % llm.ep != 0) {
    throw Error("{} do not divide among --ep {} ranks", Plural(llm.experts, "expert"), llm.ep);
  }
  if (llm.top_k > llm.experts) {
    throw Error("--top-k {} is more than the {}", llm.top_k, Plural(llm.experts, "expert"));
  }
  if (llm.dense_layers >= llm.layers) {
    throw Error("--dense-layers {} leaves no layer with experts", llm.dense_layers);
  }
  // A token chooses an expert only once.
  const double most_skew =
      std::min<double>(llm.ep, static_cast<double>(llm.experts) / llm.top_k) - 1;
  if (llm.routing_skew > most_skew) {
    throw Error("--routing-skew is at most {:.3g} with --ep {}, {} and --top-k {}", most_skew,
                llm.ep, Plural(llm.experts, "expert"), llm.top_k);
  }
}

void CheckShape(const Llm& llm) {
  const double ranks = static_cast<double>(llm.tp) * llm.pp * llm.dp;
  if (ranks == 1) throw Error("a job of one rank sends nothing; raise --tp, --pp or --dp");
  if (ranks > kMaxRanks) {
    throw Error("--tp, --pp and --dp multiply to more than {} ranks, the limit",
                FormatCount(kMaxRanks));
  }
  if (llm.layers < llm.pp) {
    throw Error("--layers {} are too few for --pp {} stages", llm.layers, llm.pp);
  }
  if (static_cast<double>(llm.Tokens()) * llm.hidden * llm.top_k > kMaxMessageBytes) {
    throw Error("a microbatch is larger than {}, the limit of a message",
                FormatBytes(kMaxMessageBytes));
  }
  CheckExperts(llm);
}

// One forward, one backward: a stage runs ahead by as many microbatches as there are stages after
// it. In between, each send goes together with the receive from the same neighbour, or both stages
// would wait for ever.
void RunOneStep(const Llm& llm, int32_t number, LlmStage& stage, BlockId block,
                ProgramBuilder& builder) {
  const auto exchange_with = [&](int32_t neighbour, bool sends, bool receives) {
    if (neighbour < 0 || neighbour == llm.pp) return;
    builder.SetBlock(block);
    builder.SetLabel("pipeline transfer");
    const Call both[] = {stage.Transfer(Op::kSend, neighbour),
                         stage.Transfer(Op::kRecv, neighbour)};
    sends&& receives ? builder.RunTogether(both) : builder.Run(both[sends ? 0 : 1]);
  };
  const int32_t before = number - 1;
  const int32_t after = number + 1;
  const int32_t ahead = std::min(llm.pp - after, llm.microbatches);
  for (int32_t microbatch = 0; microbatch < ahead; ++microbatch) {
    exchange_with(before, /*sends=*/false, /*receives=*/true);
    stage.Forward();
    exchange_with(after, /*sends=*/true, /*receives=*/false);
  }
  if (ahead < llm.microbatches) exchange_with(before, /*sends=*/false, /*receives=*/true);
  for (int32_t microbatch = 0; microbatch < llm.microbatches; ++microbatch) {
    const int32_t forwards_left = llm.microbatches - ahead - microbatch;
    if (forwards_left > 0) stage.Forward();
    exchange_with(after, /*sends=*/forwards_left > 0, /*receives=*/true);
    stage.Backward(microbatch == llm.microbatches - 1);
    exchange_with(before, /*sends=*/true, /*receives=*/forwards_left > 1);
  }
  stage.OptimizerStep();
}

WorkGraph WriteProgram(const Llm& llm, std::span<const Routing> routings, int32_t stage_number,
                       int32_t expert_position, BlockTree& blocks, Program& program) {
  ProgramBuilder builder(program);
  LlmStage stage(llm, routings, stage_number, expert_position, blocks, builder);
  const BlockId pipeline = llm.pp > 1 ? blocks.Enter(kNoBlock, "pipeline") : kNoBlock;
  for (int32_t step = 0; step < llm.steps; ++step) {
    builder.SetStep(step);
    RunOneStep(llm, stage_number, stage, pipeline, builder);
  }
  return std::move(builder).Finish();
}

// The calls of one rank of each stage, before memory is spent on them: every microbatch adds as
// many as the second does. An Error if they pass a limit.
std::vector<int64_t> CountCallsByStage(const Llm& llm, std::span<const Routing> routings,
                                       int32_t programs_per_stage) {
  Llm short_run = llm;
  short_run.steps = 1;
  std::vector<int64_t> counts;
  double all_calls = 0;
  double stored_calls = 0;
  for (int32_t stage = 0; stage < llm.pp; ++stage) {
    const auto calls_of = [&](int32_t microbatches) {
      short_run.microbatches = microbatches;
      BlockTree blocks;
      Program program;
      WriteProgram(short_run, routings, stage, 0, blocks, program);
      return static_cast<double>(program.calls.size());
    };
    const double first = calls_of(1);
    const double calls = (first + (calls_of(2) - first) * (llm.microbatches - 1)) * llm.steps;
    all_calls += calls * llm.tp * llm.dp;
    stored_calls += calls * programs_per_stage;
    if (calls > kMaxCallsPerRank || all_calls > kMaxJobCalls || stored_calls > kMaxCalls) {
      throw Error(
          "the job would make more than {} calls on one rank, {} in its programs or {} in all, the "
          "limits; use fewer "
          "--layers, --microbatches or --steps",
          FormatCount(kMaxCallsPerRank), FormatCount(kMaxCalls), FormatCount(kMaxJobCalls));
    }
    counts.push_back(static_cast<int64_t>(calls));
  }
  return counts;
}

// Each layer's uneven routing is a matrix, which all microbatches, steps and groups share.
void CheckSplits(const Llm& llm) {
  const int64_t layers = llm.layers - llm.dense_layers;
  if (layers * llm.ep * llm.ep <= kMaxBuiltSplits) return;
  throw Error(
      "uneven routing in {} of --ep {} takes more than {} splits, the limit; use fewer --layers",
      Plural(layers, "layer"), llm.ep, FormatCount(kMaxBuiltSplits));
}

void AddNotes(const Llm& llm, Notes& notes) {
  notes.Add(NoteId::kComputeRateAssumed,
            fmt::format("The trace is generated, and its compute assumes {:g} TFLOP/s a GPU.",
                        llm.tflops));
  const int32_t expert_layers = llm.layers - llm.dense_layers;
  if (llm.expert_tokens.empty() || std::ssize(llm.expert_tokens) == expert_layers) return;
  notes.Add(NoteId::kExpertCountsReused,
            fmt::format("The expert counts cover {} and the model has {} with experts; the counts "
                        "are used in order, and repeat if need be.",
                        Plural(std::ssize(llm.expert_tokens), "layer"), expert_layers));
}

}  // namespace

Trace GenerateLlm(const Llm& llm) {
  CheckShape(llm);
  // Ranks of one stage share a program, unless their experts get different loads.
  const bool is_skewed = llm.routing_skew > 0 || !llm.expert_tokens.empty();
  const int32_t programs_per_stage = is_skewed ? llm.ep : 1;
  if (is_skewed) CheckSplits(llm);
  std::vector<Routing> routings(llm.layers);
  for (int32_t layer = 0; layer < llm.layers; ++layer) {
    if (llm.HasExperts(layer)) routings[layer] = RoutingOfLayer(llm, layer);
  }
  const std::vector<int64_t> calls_by_stage = CountCallsByStage(llm, routings, programs_per_stage);

  Trace trace{.format = "generated",
              .coverage = {.generated = true},
              .expert_basis = llm.ep > 1 ? llm.expert_basis : ExpertBasis::kUnknown};
  for (int32_t stage = 0; stage < llm.pp; ++stage) {
    for (int32_t position = 0; position < programs_per_stage; ++position) {
      Program& program = trace.programs.emplace_back();
      program.calls.reserve(calls_by_stage[stage]);
      trace.work.push_back(WriteProgram(llm, routings, stage, position, trace.blocks, program));
    }
  }
  LlmGrid(llm).AddRanks(trace);
  for (RankTrace& rank : trace.ranks) {
    const int32_t replica = rank.rank / llm.tp;
    rank.program = replica / llm.dp * programs_per_stage + replica % programs_per_stage;
    rank.work = rank.program;
  }
  AddNotes(llm, trace.notes);
  Compact(trace);
  Validate(trace);
  return trace;
}

}  // namespace commreplay
