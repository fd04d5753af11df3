#include "replay/mpi/late.h"

#include <dlfcn.h>

#include "trace/base/error.h"

#ifdef COMMREPLAY_MPI_LIBRARY
namespace commreplay {

void* FindMpiFunction(const char* name) {
  // It is never closed, as MPI's threads and exit handlers outlive a job.
  if (dlopen(COMMREPLAY_MPI_LIBRARY, RTLD_LAZY | RTLD_GLOBAL) == nullptr) {
    throw Error(
        "cannot load MPI ({}); install the one that commreplay was built with, or add its folder "
        "to LD_LIBRARY_PATH",
        dlerror());
  }
  void* const function = dlsym(RTLD_DEFAULT, name);
  if (function != nullptr) return function;
  throw Error("{} lacks {}; use the MPI that commreplay was built with", COMMREPLAY_MPI_LIBRARY,
              name);
}

}  // namespace commreplay
#endif
