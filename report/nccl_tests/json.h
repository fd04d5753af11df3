#pragma once

#include <string_view>

#include "report/nccl_tests/table.h"

namespace commreplay {

// The file that nccl-tests writes with -J. It holds the job's whole environment, secrets included,
// of which only NCCL's settings are read.

bool LooksLikeNcclTestsJson(std::string_view head);

// A run that was killed leaves the file unfinished, and is incomplete.
NcclTestsTable ParseNcclTestsJson(std::string_view text);

}  // namespace commreplay
