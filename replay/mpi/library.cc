#include "replay/mpi/library.h"

#include <sched.h>

#include <array>
#include <limits>

#include "trace/base/error.h"
#include "trace/base/units.h"

namespace commreplay {

void ThrowMpiError(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  COMMREPLAY_MPI_CALL(MPI_Error_string)(code, text.data(), &length);
  throw Error("MPI: {}", text.data());
}

MpiCount ToMpiCount(int64_t count) {
  if (count > std::numeric_limits<MpiCount>::max()) {
    throw Error(
        "a call has {} elements, and MPI {}.{} stops at 2^31 - 1; build with an MPI 4 library such "
        "as MPICH 4, or leave the call out with --ops or --blocks",
        FormatCount(count), MPI_VERSION, MPI_SUBVERSION);
  }
  return static_cast<MpiCount>(count);
}

void WaitAll(std::span<MPI_Request> requests, bool yield) {
  for (MPI_Request& request : requests) {
    if (!yield) {
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Wait)(&request, MPI_STATUS_IGNORE));
      continue;
    }
    for (int done = 0;; sched_yield()) {
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Test)(&request, &done, MPI_STATUS_IGNORE));
      if (done != 0) break;
    }
  }
}

}  // namespace commreplay
