#pragma once

#include <span>

#include "trace/compute/profile/host_thread.h"
#include "trace/compute/profile/profile_work.h"
#include "trace/compute/recorded.h"

// Turns what a profile shows into the graph of a rank's work. `calls` is the rank's whole program.
namespace commreplay {

// For calls that run as kernels.
RecordedWork::Result GraphOfDeviceCalls(const ProfileWork& work, std::span<const PlacedCall> calls);

// For calls that run on CPUs, as gloo's and MPI's do. What `waits` await are indexes into `calls`.
RecordedWork::Result GraphOfCpuCalls(const ProfileWork& work, std::span<const PlacedCall> calls,
                                     std::span<const HostWait> waits);

}  // namespace commreplay
