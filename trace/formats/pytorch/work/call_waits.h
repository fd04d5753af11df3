#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/work/host_thread.h"

namespace commreplay {

// When the training thread had handed over a call that runs on CPUs. Unknown if that was not seen.
Maybe<int64_t> HandedOverNs(const HostCall& call);

// Where these threads waited for calls that run on CPUs, which gloo and MPI do not record.
std::vector<HostWait> FindCallWaits(const HostRank& rank, const std::set<int64_t>& threads);

}  // namespace commreplay
