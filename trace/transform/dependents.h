#pragma once

#include <cstdint>
#include <vector>

#include "trace/work.h"

// Which calls a rank's work holds back. Where there is none, the answer is the number of calls.
namespace commreplay {

// By activity: the first call that cannot start before it has ended. A call has its own index.
std::vector<int32_t> NextCalls(const WorkGraph& graph);

// By call: the first one that follows work that waited for it. Unknown if no work does.
std::vector<Maybe<int32_t>> FirstCallsAwaiting(const WorkGraph& graph);

// By call: the first one that follows a kernel or a copy that waited for it, and so may have used
// its result. The host's own work, and the order of calls on a stream, do not count.
std::vector<int32_t> FirstCallsNeeding(const WorkGraph& graph);

}  // namespace commreplay
