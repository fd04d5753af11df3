#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace commreplay {

// Whether the variable only gives NCCL an address or a place for its output. Scripts put the job's
// number or host in these, so they differ between runs that are alike.
inline bool IsPerJobVariable(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"NCCL_DEBUG_FILE", "NCCL_TOPO_DUMP_FILE", "NCCL_GRAPH_DUMP_FILE", "NCCL_INSPECTOR_DUMP_DIR",
       "NCCL_COMM_ID", "NCCL_HOSTID", "NCCL_RAS_ADDR"});
  return std::ranges::find(kNames, name) != kNames.end();
}

}  // namespace commreplay
