#pragma once

#include <span>

#include "trace/formats/chakra/graph.h"
#include "trace/formats/common/recording.h"

namespace commreplay::chakra {

// Gives `rank` the graph's calls in this order, with the dependencies as trace/launch.h models
// them: a call is waited for before the first later one that needs it, and compute is a gap before
// the first call that needs it. Whatever no dependency separates may overlap.
void LowerToProgram(Graph& graph, std::span<const NodeIndex> order, RankRecording& rank);

}  // namespace commreplay::chakra
