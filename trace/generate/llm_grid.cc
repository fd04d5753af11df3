#include "trace/generate/llm_grid.h"

namespace commreplay {

LlmGrid::LlmGrid(const Llm& llm)
    : lines_{{{"tensor", 1, llm.tp},
              {"pipeline", llm.tp * llm.dp, llm.pp},
              {"data", llm.tp, llm.dp},
              {"expert", llm.tp, llm.ep},
              {"expert data", llm.tp * llm.ep, llm.experts > 0 ? llm.dp / llm.ep : 1},
              {"job", 1, llm.tp * llm.dp * llm.pp}}} {
  int32_t slots = 0;
  for (GridLine& line : lines_) {
    if (line.size > 1) line.slot = slots++;
  }
}

void LlmGrid::AddRanks(Trace& trace) const {
  trace.world_size = (*this)[Dimension::kJob].size;
  for (int32_t rank = 0; rank < trace.world_size; ++rank) {
    trace.ranks.push_back({.rank = rank});
    for (const GridLine& line : lines_) {
      if (!line.slot) continue;
      const int32_t first = rank - rank / line.stride % line.size * line.stride;
      if (first == rank) {
        trace.ranks[rank].groups.push_back(static_cast<GroupId>(trace.groups.size()));
        trace.groups.push_back(StridedGroup(std::string(line.name), rank, line.stride, line.size));
        trace.groups.back().role = RoleDescribedBy(line.name);
      } else {
        trace.ranks[rank].groups.push_back(trace.ranks[first].groups[*line.slot]);
      }
    }
  }
}

}  // namespace commreplay
