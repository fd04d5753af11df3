#pragma once

#include <cstdint>

#include "trace/fill/schedule.h"

namespace commreplay {

// Makes one operation of those below this size that follow each other on all their members, differ
// only in size, and have no work between them that may use an earlier one's result.
Trace FuseBelow(Schedule schedule, int64_t limit_bytes);

}  // namespace commreplay
