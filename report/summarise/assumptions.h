#pragma once

#include "report/result.h"
#include "trace/assumptions.h"
#include "trace/changes.h"

namespace commreplay {

// Also sets the ranges, for which the result must have its total and step times.
void StoreAssumptions(const Assumptions& assumptions, const Changes& changes, Result& result);

}  // namespace commreplay
