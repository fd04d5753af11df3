#pragma once

#include <string>
#include <vector>

#include "report/document.h"
#include "report/result.h"

namespace commreplay {

// The recording's own step, what a run assumed, and how much of it could not be priced.
std::vector<Headline> AssumptionHeadlines(const Result& result);

// "3.10 ms to 4.25 ms".
std::string Describe(const results::Range& range_us);

}  // namespace commreplay
