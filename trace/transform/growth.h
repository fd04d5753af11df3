#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "trace/transform/axis.h"

// Which of a job's dimensions changes with its number of ranks.
namespace commreplay {

// The ways to turn a trace from PrepareToRun into one of so many ranks, best first; see WhatIfs for
// `grow`. A ring may turn out not to close at its new length. An Error, which names the sizes that
// would do, if there is no way.
std::vector<GridAxis> AxesToFit(const Trace& trace, int32_t ranks, std::string_view grow);

Growth GrowthAlong(const GridAxis& axis, const Trace& trace);

// Whether such groups divide the model, so that another size changes every rank's work.
constexpr bool DividesModel(GroupRole role) {
  return role != GroupRole::kUnknown && role != GroupRole::kData;
}

}  // namespace commreplay
