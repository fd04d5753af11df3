#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/generate/llm_grid.h"
#include "trace/generate/program_builder.h"
#include "trace/generate/routing.h"

namespace commreplay {

// The part of the model that one pipeline stage holds, as one of its ranks runs it.
class LlmStage {
 public:
  // `routings` is by layer. The rank holds the experts of `expert_position` in its group.
  LlmStage(const Llm& llm, std::span<const Routing> routings, int32_t stage,
           int32_t expert_position, BlockTree& blocks, ProgramBuilder& builder);

  // One microbatch. Unsharded gradients are reduced only after the last.
  void Forward();
  void Backward(bool is_last_microbatch);
  void OptimizerStep();

  // A microbatch's activations, or their gradients, to or from another stage.
  [[nodiscard]] Call Transfer(Op op, int32_t other_stage) const;

 private:
  enum class Direction : bool { kForward, kBackward };

  // What is gathered and reduced as a whole: a layer, the embedding or the output layer.
  struct Unit {
    enum Kind : uint8_t { kEmbedding, kLayer, kOutput };
    Kind kind = kLayer;
    std::string name;
    const Routing* routing = nullptr;  // If it has experts.
    // On this rank, before any sharding among replicas.
    int64_t dense_parameters = 0;
    int64_t expert_parameters = 0;
  };

  void AddUnit(Unit::Kind kind, std::string name, int64_t dense_parameters,
               const Routing* routing = nullptr);
  BlockId Enter(Direction direction, const Unit& unit);

  void RunUnits(Direction direction, bool reduces_gradients);
  void RunUnit(const Unit& unit, Direction direction, bool reduces_gradients);
  void RunExperts(const Unit& unit, Direction direction);
  void Exchange(const Routing& routing, Dtype dtype, bool to_experts);
  void Compute(double forward_flops, Direction direction);
  void EnterTensorRegion(Direction direction);
  void LeaveTensorRegion();

  [[nodiscard]] Call Collective(Op op, Dimension dimension, int64_t elements, Dtype dtype) const;
  void RunOnTensorGroup(Op op, int64_t elements, Dtype dtype);
  void StartOnParameters(Op op, const Unit& unit, ProgramBuilder::InFlight& in_flight);

  const Llm& llm_;
  LlmGrid grid_;
  int32_t expert_position_;
  BlockTree& blocks_;
  ProgramBuilder& builder_;
  std::vector<Unit> units_;
  ProgramBuilder::InFlight gradients_;
  int64_t early_gradient_bytes_ =
      0;  // Of this unit's gradients, those that are ready before its end.
};

}  // namespace commreplay
