#pragma once

#include <cstdint>
#include <span>

#include "sim/topology.h"
#include "trace/fill/schedule.h"

namespace commreplay {

// The messages of a send, a gather, a scatter, a permute or an uneven all_to_all, if the members of
// its group were `ranks`, which `group` places.
Exchange MessagesOf(const Topology& topology, const Schedule& schedule, const Operation& operation,
                    std::span<const int32_t> ranks, const Placement& group);

}  // namespace commreplay
