#pragma once

#include <vector>

#include "report/compare/compare.h"
#include "report/document.h"

namespace commreplay {

std::vector<Chart> ChartsOf(const Comparison& comparison);

}  // namespace commreplay
