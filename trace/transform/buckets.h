#pragma once

#include <vector>

#include "trace/fill/schedule.h"

namespace commreplay {

// DDP's buckets, for each group and backward pass: floating-point all_reduce operations that are
// all issued before the first is waited for, or a lone one that is nearly all that its step
// reduces.
std::vector<std::vector<OperationId>> FindBuckets(const Schedule& schedule);

// Fills the buckets again as DDP does with this bucket_cap_mb. An Error if there are none.
Trace Rebucket(Schedule schedule, double bucket_mb);

}  // namespace commreplay
