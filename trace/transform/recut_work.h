#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "trace/work.h"

// The graph's side of recut.h.
namespace commreplay {

struct NewCall {
  int32_t place = 0;  // The old call where it stands.
  // What it waits for, if it ends inside that call. Otherwise it is issued as that one was.
  std::optional<Dependency> ready;
  int64_t recorded_ns = 0;
};

// `calls` are the whole new program, and `heirs` gives one of them for each old call. An heir takes
// over all unseen waiting: a late rank is as late whatever the portions.
WorkGraph WithNewCalls(const WorkGraph& graph, std::span<const NewCall> calls,
                       std::span<const int32_t> heirs);

}  // namespace commreplay
