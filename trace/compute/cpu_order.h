#pragma once

#include "trace/launch.h"

namespace commreplay {

// Whether the trace's work is a profile of a job on CPUs.
bool RanOnCpus(const Trace& trace);

// The order among the calls of such a job, whose waits are in its work. Gloo coalesces nothing: a
// send or a receive is a launch of its own, and follows only those in its direction with its peer.
LaunchGraph CpuGraphOf(const Program& program);

}  // namespace commreplay
