#pragma once

#include "trace/trace.h"

namespace commreplay {

// Makes every call of a reducing op compute this, whatever was recorded or inferred.
void SetReduction(Op op, Reduction reduction, Trace& trace);

}  // namespace commreplay
