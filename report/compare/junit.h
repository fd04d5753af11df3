#pragma once

#include <string>

#include "report/compare/compare.h"

namespace commreplay {

// A test case for each total, each cell and each failed or slow candidate run. Those that stop the
// gate are failures; other inconclusive ones, and cells on one side only, are skipped.
std::string JunitOf(const Comparison& comparison, FailOn fail_on);

}  // namespace commreplay
