#pragma once

#include <span>

#include "trace/formats/chakra/graph.h"
#include "trace/formats/common/recording.h"

namespace commreplay::chakra {

// Gives `rank` the graph's calls in this order, and its work if any compute has a duration. A call
// is waited for before the first later one that needs it. Whatever no dependency separates may
// overlap.
void LowerToProgram(Graph& graph, std::span<const NodeIndex> order, RankRecording& rank);

}  // namespace commreplay::chakra
