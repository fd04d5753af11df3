#pragma once

#include "report/tuning/document.h"
#include "tune/search/search.h"

namespace commreplay::tune {

// The part of the report that follows from the search alone.
Tuning TuningOf(const Findings& findings, const Rules& rules, bool was_interrupted);

}  // namespace commreplay::tune
