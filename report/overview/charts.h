#pragma once

#include <vector>

#include "report/document.h"
#include "report/overview/overview.h"

namespace commreplay {

std::vector<Chart> ChartsOf(const Overview& overview);

}  // namespace commreplay
