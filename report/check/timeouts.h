#pragma once

#include <string>

#include "report/check/check.h"

namespace commreplay {

// Fills in who timed out on which operation and who did not, and adds to the summary where to look.
void ExplainTimeouts(const Trace& trace, Check& check);

// "ranks 0-1 timed out after 600 s on all_reduce (OpType=ALLREDUCE) of 256 elements, ...".
std::string Describe(const results::TimedOutOperation& operation);

}  // namespace commreplay
