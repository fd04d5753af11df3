#pragma once

#include <memory>

#include "replay/job.h"
#include "replay/socket/variables.h"

namespace commreplay {

// A job over TCP, for the nccl back end. Rank 0 waits so long for the others, and they for it; see
// replay/socket/rendezvous.h. No rank has more than a few dozen connections once it has started.
std::unique_ptr<Job> JoinSocketJob(const SocketStart& start, double timeout_seconds);

}  // namespace commreplay
