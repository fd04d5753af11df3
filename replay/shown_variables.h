#pragma once

#include <span>
#include <string>

#include "replay/job.h"
#include "trace/timings.h"

namespace commreplay {

// Called on all ranks. Each variable that has one value on all of them joins rank 0's settings. One
// that differs gets a note instead.
void DescribeVariables(Job& job, std::span<const std::string> names, Timings& timings);

}  // namespace commreplay
