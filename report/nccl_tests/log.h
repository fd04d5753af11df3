#pragma once

#include <string_view>
#include <vector>

#include "report/nccl_tests/table.h"

namespace commreplay {

// Finds the tables in a log as people paste it: with launcher prefixes, NCCL's own messages between
// and inside the rows, any part of the heading missing, and copies of a program that print at the
// same time. A failure outside the tables is a table without rows. Other text gives none.
std::vector<NcclTestsTable> ParseNcclTestsLog(std::string_view text);

}  // namespace commreplay
