#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/chakra/graph.h"
#include "trace/formats/common/recording.h"

namespace commreplay::chakra {

// Returns each graph's communication nodes in an order that all ranks agree on, so that no rank
// waits for a call that another has put after one that cannot start. Sends and receives that start
// together are coalesced. `recording` has a rank for each graph, and takes the notes.
std::vector<std::vector<NodeIndex>> AgreeOnOrder(std::span<Graph> graphs, Recording& recording);

}  // namespace commreplay::chakra
