#pragma once

#include <vector>

#include "trace/json/value.h"
#include "trace/trace.h"

namespace commreplay {

// PyTorch's table of process groups ("pg_config"), in either of its forms:
//   [{"pg_name": "3", "pg_size": 2, "ranks": [0, 4]}]     profiles and execution traces
//   {"3": {"name": "3", "ranks": "[0, 4]"}}               Flight Recorder dumps
// A group of all ranks may list none; it then has no members here, and a size only if one is given.
std::vector<Group> ReadGroupTable(JsonValue table);

}  // namespace commreplay
