#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/formats/chakra/graph.h"
#include "trace/formats/chakra/network.h"
#include "trace/formats/common/job.h"

namespace commreplay::chakra {

// ASTRA-sim's communicator groups, {"1": [0, 1], "2": [2, 3]}, or its network file. Neither has a
// fixed name.
struct GroupFile {
  std::string path;
  GroupMembers groups;
  NetworkShape network;
};

bool IsGroupFile(std::string_view text);
GroupMembers ParseGroupFile(std::string_view text);

// Adds the groups that the inputs of PyTorch's process_group:init node list.
void ReadDeclaredGroups(std::string_view input_values, Graph& graph);

// Adds a rank to `recording` for each graph, with its groups but no calls yet. Gives the graphs
// their ranks, and their calls the peers and the sizes that follow from the groups.
ResolvedJob ResolveGroups(std::span<Graph> graphs, std::span<const GroupFile> files,
                          Recording& recording);

}  // namespace commreplay::chakra
