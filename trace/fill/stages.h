#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// How sends and receives divide a group into pipeline stages, which run different programs.
struct Stages {
  int32_t width = 1;   // Neighbouring positions in one stage: the distance between peers.
  int32_t period = 1;  // Positions after which the stages repeat.

  [[nodiscard]] int32_t StageOf(int32_t position) const { return position % period / width; }
};

// By group slot: the stages that a recorded rank's calls show. A group has none if the rank makes
// no sends or receives on it, or only ring exchanges, in which all members do the same.
std::vector<std::optional<Stages>> FindStages(const Trace& trace, const RankTrace& rank);

}  // namespace commreplay
