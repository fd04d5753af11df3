#include "replay/job.h"
#include "trace/base/error.h"

namespace commreplay {

bool IsBuiltWithMpi() { return false; }

std::unique_ptr<Job> JoinMpiJob() {
  throw Error(
      "this commreplay was built without MPI, which --backend mpi needs; install MPICH or Open MPI "
      "(Debian and Ubuntu: mpich and libmpich-dev) and build again with -DCOMMREPLAY_MPI=ON, or "
      "use --backend nccl or --dry-run");
}

}  // namespace commreplay
