#pragma once

#include <cstddef>
#include <functional>

namespace commreplay {

// The cores that this process may run on.
int UsableCores();

// Calls work(0) to work(count - 1), one at a time on each core. If any throw, the exception of the
// lowest index is rethrown, so that the same input always gives the same error.
void ParallelFor(size_t count, const std::function<void(size_t)>& work);
// The same on no more than so many cores, for work that takes much memory on each.
void ParallelFor(size_t count, size_t most_cores, const std::function<void(size_t)>& work);

}  // namespace commreplay
