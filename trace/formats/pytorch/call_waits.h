#pragma once

#include <vector>

#include "trace/compute/profile/host_thread.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {

// Where the training threads waited for calls that run on CPUs, which gloo and MPI do not record.
std::vector<HostWait> FindCallWaits(const HostRank& rank);

}  // namespace commreplay
