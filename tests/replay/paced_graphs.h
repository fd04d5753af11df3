#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

inline ActivityId AddCompute(WorkGraph& graph, int64_t duration_ns,
                             const std::vector<Dependency>& after = {}) {
  return AddActivity(graph, {.kind = WorkKind::kCompute, .duration_ns = duration_ns}, after);
}

inline ActivityId AddCall(WorkGraph& graph, const std::vector<Dependency>& after = {}) {
  return AddActivity(graph, {.kind = WorkKind::kCall}, after);
}

inline void SetWork(WorkGraph graph, int32_t rank, Trace& trace) {
  trace.ranks[rank].work = static_cast<int32_t>(trace.work.size());
  trace.work.push_back(std::move(graph));
}

}  // namespace commreplay
