#pragma once

#include <string_view>
#include <vector>

#include "report/nccl_tests/table.h"

namespace commreplay {

// The file that rccl-tests writes with -Z csv or -Z json: a record for each size and placement.

bool LooksLikeRcclRecords(std::string_view head);

// A table for each program and number of ranks in turn, since people join such files.
std::vector<NcclTestsTable> ParseRcclRecords(std::string_view text);

}  // namespace commreplay
