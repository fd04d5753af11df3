#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/generate/llm.h"

namespace commreplay {

// How many tokens chose each expert in a real run.
struct MeasuredRouting {
  std::string path;                         // For messages.
  std::vector<std::vector<double>> tokens;  // By layer that has any load, then by expert.
  Maybe<int32_t> top_k;
};

// What a user said of a model's experts. The rest follows from the model or the measured routing.
struct ExpertOptions {
  Maybe<int32_t> experts;
  Maybe<int32_t> top_k;
  Maybe<int32_t> expert_ffn;
  Maybe<int32_t> dense_layers;
  std::optional<Dtype> dispatch_dtype;
  std::optional<ExpertBasis> basis;
  std::optional<double> routing_skew;
  std::optional<MeasuredRouting> measured;
};

// The dense model with these experts, if it is to have any. An Error, which names the flags, if the
// options contradict each other or say too little.
Llm WithExperts(Llm llm, const ExpertOptions& options);

}  // namespace commreplay
