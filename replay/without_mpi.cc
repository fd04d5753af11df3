#include "replay/job.h"
#include "trace/base/error.h"

namespace commreplay {

bool IsBuiltWithMpi() { return false; }

std::unique_ptr<Job> JoinJob() {
  throw Error(
      "this commreplay was built without MPI, which both back ends need; install MPICH or Open MPI "
      "(Debian and Ubuntu: mpich and libmpich-dev) and build again with -DCOMMREPLAY_MPI=ON, or "
      "use --dry-run");
}

}  // namespace commreplay
