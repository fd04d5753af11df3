#include "trace/generate/llm_stage.h"

#include <fmt/core.h>

#include <cmath>
#include <string_view>
#include <utility>

namespace commreplay {
namespace {

int64_t DivideRoundingUp(int64_t number, int64_t divisor) {
  return (number + divisor - 1) / divisor;
}

// Query, key, value and output projections.
int64_t AttentionParameters(const Llm& llm) { return int64_t{4} * llm.hidden * llm.hidden; }

// Gate, up and down projections.
int64_t FfnParameters(const Llm& llm, int32_t width) { return int64_t{3} * llm.hidden * width; }

// A multiplication and an addition for each parameter and token.
double Flops(double tokens, int64_t parameters) {
  return 2 * tokens * static_cast<double>(parameters);
}

// Tokens of one byte a value travel with a float32 scale for each 128 values.
int64_t ElementsPerToken(const Llm& llm, Dtype dtype) {
  return llm.hidden + (ElementBytes(dtype) == 1 ? 4 * DivideRoundingUp(llm.hidden, 128) : 0);
}

}  // namespace

LlmStage::LlmStage(const Llm& llm, std::span<const Routing> routings, int32_t stage,
                   int32_t expert_position, BlockTree& blocks, ProgramBuilder& builder)
    : llm_(llm), grid_(llm), expert_position_(expert_position), blocks_(blocks), builder_(builder) {
  const int64_t table = int64_t{llm.vocabulary} * llm.hidden;
  if (stage == 0 && table > 0) AddUnit(Unit::kEmbedding, "embedding", table);
  const auto first_layer = [&](int64_t of) {
    return static_cast<int32_t>(of * llm.layers / llm.pp);
  };
  for (int32_t layer = first_layer(stage); layer < first_layer(stage + 1); ++layer) {
    const bool has_experts = llm.HasExperts(layer);
    // Where there are experts, the router is the dense part.
    const int64_t ffn =
        has_experts ? int64_t{llm.hidden} * llm.experts : FfnParameters(llm, llm.ffn);
    AddUnit(Unit::kLayer, fmt::format("layer {}", layer), AttentionParameters(llm) + ffn,
            has_experts ? &routings[layer] : nullptr);
  }
  if (stage == llm.pp - 1 && table > 0) AddUnit(Unit::kOutput, "output", table);
}

void LlmStage::AddUnit(Unit::Kind kind, std::string name, int64_t dense_parameters,
                       const Routing* routing) {
  const int64_t held_experts = routing == nullptr ? 0 : llm_.experts / llm_.ep;
  units_.push_back(
      {kind, std::move(name), routing, DivideRoundingUp(dense_parameters, llm_.tp),
       DivideRoundingUp(held_experts * FfnParameters(llm_, llm_.expert_ffn), llm_.tp)});
}

BlockId LlmStage::Enter(Direction direction, const Unit& unit) {
  const BlockId outer =
      blocks_.Enter(kNoBlock, direction == Direction::kForward ? "forward" : "backward");
  const BlockId block = blocks_.Enter(outer, unit.name);
  builder_.SetBlock(block);
  return block;
}

void LlmStage::Forward() { RunUnits(Direction::kForward, false); }

void LlmStage::Backward(bool is_last_microbatch) {
  RunUnits(Direction::kBackward, is_last_microbatch || llm_.sharding == Sharding::kFull);
}

void LlmStage::RunUnits(Direction direction, bool reduces_gradients) {
  const auto unit_at = [&](size_t turn) -> const Unit& {
    return units_[direction == Direction::kForward ? turn : units_.size() - 1 - turn];
  };
  const auto gather = [&](size_t turn) {
    ProgramBuilder::InFlight in_flight;
    if (llm_.sharding == Sharding::kFull && turn < units_.size()) {
      Enter(direction, unit_at(turn));
      StartOnParameters(Op::kAllGather, unit_at(turn), in_flight);
    }
    return in_flight;
  };
  // Each unit's parameters are gathered while the one before it computes.
  ProgramBuilder::InFlight prefetched = gather(0);
  for (size_t turn = 0; turn < units_.size(); ++turn) {
    ProgramBuilder::InFlight needed = std::exchange(prefetched, gather(turn + 1));
    builder_.Await(needed);
    Enter(direction, unit_at(turn));
    RunUnit(unit_at(turn), direction, reduces_gradients);
    if (!reduces_gradients) continue;
    StartOnParameters(llm_.sharding == Sharding::kNone ? Op::kAllReduce : Op::kReduceScatter,
                      unit_at(turn), gradients_);
  }
}

void LlmStage::RunUnit(const Unit& unit, Direction direction, bool reduces_gradients) {
  const int64_t tokens = llm_.Tokens();
  const auto region = [&](std::string_view label, double forward_flops) {
    builder_.SetLabel(label);
    EnterTensorRegion(direction);
    Compute(forward_flops, direction);
    LeaveTensorRegion();
  };
  // The embedding has only the end of a region, and the output layer only the start.
  if (unit.kind == Unit::kEmbedding) {
    builder_.SetLabel("embedding");
    if (direction == Direction::kForward) return LeaveTensorRegion();
    return EnterTensorRegion(Direction::kForward);
  }
  if (unit.kind == Unit::kOutput) {
    builder_.SetLabel("output layer");
    EnterTensorRegion(Direction::kForward);
    Compute(Flops(static_cast<double>(tokens), int64_t{llm_.vocabulary} * llm_.hidden), direction);
    if (direction == Direction::kBackward) return LeaveTensorRegion();
    // The loss needs each token's largest logit, its target's logit and its sum of exponentials.
    for (int part = 0; part < 3; ++part) RunOnTensorGroup(Op::kAllReduce, tokens, Dtype::kFloat32);
    return;
  }
  // Under a causal mask, scores and values together cost as much as one such projection.
  const double attention_flops =
      Flops(static_cast<double>(tokens),
            AttentionParameters(llm_) + int64_t{llm_.sequence_length} * llm_.hidden);
  if (direction == Direction::kForward) region("attention", attention_flops);
  if (unit.routing == nullptr) {
    region("feed-forward", Flops(static_cast<double>(tokens), FfnParameters(llm_, llm_.ffn)));
    if (reduces_gradients && grid_[Dimension::kData].slot) {
      early_gradient_bytes_ =
          MessageBytes(FfnParameters(llm_, llm_.ffn) / llm_.tp, llm_.gradient_dtype);
      builder_.FinishGradient(early_gradient_bytes_);
    }
  } else {
    RunExperts(unit, direction);
  }
  if (direction == Direction::kBackward) region("attention", attention_flops);
}

void LlmStage::RunExperts(const Unit& unit, Direction direction) {
  const BlockId layer = Enter(direction, unit);
  const Routing& routing = *unit.routing;
  builder_.SetLabel("experts");
  EnterTensorRegion(direction);
  builder_.SetBlock(blocks_.Enter(layer, "dispatch"));
  Exchange(routing, direction == Direction::kForward ? llm_.dispatch_dtype : llm_.dtype, true);
  Compute(
      Flops(routing.assignments[expert_position_] * llm_.ep, FfnParameters(llm_, llm_.expert_ffn)),
      direction);
  builder_.SetBlock(blocks_.Enter(layer, "combine"));
  Exchange(routing, llm_.dtype, false);
  builder_.SetBlock(layer);
  LeaveTensorRegion();
}

void LlmStage::Exchange(const Routing& routing, Dtype dtype, bool to_experts) {
  if (llm_.ep == 1) return;
  const auto per_token = static_cast<double>(ElementsPerToken(llm_, dtype));
  const auto elements = [&](double copies) -> int64_t { return std::llround(copies * per_token); };
  Call call = Collective(Op::kAllToAll, Dimension::kExpert,
                         elements(routing.copies[expert_position_]) * llm_.ep, dtype);
  if (!routing.IsEven()) {
    Splits splits{.recv_bytes = std::vector<int64_t>(llm_.ep, *call.out_bytes / llm_.ep)};
    for (const double copies : routing.copies) {
      splits.send_bytes.push_back(MessageBytes(elements(copies), dtype));
    }
    if (!to_experts) std::swap(splits.send_bytes, splits.recv_bytes);
    builder_.SetSplits(splits, call);
  }
  builder_.Run(call);
}

void LlmStage::Compute(double forward_flops, Direction direction) {
  const double flops = (direction == Direction::kForward ? 1 : 2) * forward_flops / llm_.tp;
  builder_.Compute(flops / (llm_.tflops * 1e3));
}

// With sequence parallelism a rank holds only its own tokens between regions. Going backwards it
// needs the others' gradients, and their inputs again.
void LlmStage::EnterTensorRegion(Direction direction) {
  if (!llm_.sequence_parallel) return;
  for (int gather = 0; gather < (direction == Direction::kForward ? 1 : 2); ++gather) {
    RunOnTensorGroup(Op::kAllGather, llm_.Tokens() * llm_.hidden, llm_.dtype);
  }
}

void LlmStage::LeaveTensorRegion() {
  RunOnTensorGroup(llm_.sequence_parallel ? Op::kReduceScatter : Op::kAllReduce,
                   llm_.Tokens() * llm_.hidden, llm_.dtype);
}

void LlmStage::OptimizerStep() {
  builder_.SetBlock(blocks_.Enter(kNoBlock, "optimizer"));
  builder_.SetLabel("gradient norm");
  builder_.Await(gradients_);
  builder_.Run(Collective(Op::kAllReduce, Dimension::kJob, 1, Dtype::kFloat32));  // Their norm.
  if (llm_.sharding != Sharding::kOptimizer) return;
  ProgramBuilder::InFlight updates;
  for (const Unit& unit : units_) StartOnParameters(Op::kAllGather, unit, updates);
  builder_.Await(updates);
}

Call LlmStage::Transfer(Op op, int32_t other_stage) const {
  const int64_t elements = llm_.Tokens() * llm_.hidden;
  Call call =
      Collective(op, Dimension::kPipeline,
                 DivideRoundingUp(elements, llm_.sequence_parallel ? llm_.tp : 1), llm_.dtype);
  call.peer = other_stage;
  return call;
}

// `elements` is the larger buffer.
Call LlmStage::Collective(Op op, Dimension dimension, int64_t elements, Dtype dtype) const {
  const GridLine& line = grid_[dimension];
  Call call{.op = op, .dtype = dtype, .even = op == Op::kAllToAll, .group_slot = *line.slot};
  if (Reduces(op)) call.reduction = Reduction::kSum;
  SetBytesRoundingUp(call, MessageBytes(elements, dtype), line.size);
  return call;
}

void LlmStage::RunOnTensorGroup(Op op, int64_t elements, Dtype dtype) {
  if (llm_.tp > 1) builder_.Run(Collective(op, Dimension::kTensor, elements, dtype));
}

void LlmStage::StartOnParameters(Op op, const Unit& unit, ProgramBuilder::InFlight& in_flight) {
  const Dtype dtype = Reduces(op) ? llm_.gradient_dtype : llm_.dtype;
  builder_.SetLabel(Reduces(op) ? "gradient reduction" : "parameter gather");
  for (const auto& [dimension, parameters] :
       {std::pair(Dimension::kData, unit.dense_parameters),
        std::pair(Dimension::kExpertData, unit.expert_parameters)}) {
    if (!grid_[dimension].slot || parameters == 0) continue;
    const Call call = Collective(op, dimension, parameters, dtype);
    if (Reduces(op) && dimension == Dimension::kData) {
      builder_.FinishGradient(*call.in_bytes - std::exchange(early_gradient_bytes_, 0));
    }
    builder_.Start(call, in_flight);
  }
}

}  // namespace commreplay
