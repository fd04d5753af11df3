#pragma once

#include <span>
#include <string>

#include "replay/job.h"
#include "trace/timings.h"

namespace commreplay {

// Called on all ranks. Rank 0's settings get its variables that steer the libraries, and each of
// `names` that has one value on all ranks. One that differs gets a note instead.
void DescribeVariables(Job& job, std::span<const std::string> names, Timings& timings);

}  // namespace commreplay
