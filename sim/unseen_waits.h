#pragma once

#include <cstdint>
#include <vector>

#include "sim/system.h"
#include "trace/fill/schedule.h"

namespace commreplay {

// Where only some of an operation's members were recorded, the others may have come later:
//
//   recorded call   [                          ]
//   in a run        [ unseen wait    ][ price  ]
//
// Sets Activity::unseen_wait_ns to what each such launch took beyond its price on `recorded_on`,
// and returns how many took longer. `is_recorded` is by rank; the others are copies.
int64_t SetUnseenWaits(const System& recorded_on, const std::vector<bool>& is_recorded,
                       Schedule& schedule);

// How badly a system explains those launches: the distance of its prices from the shortest recorded
// time of each size, which has the least waiting in it. Before SetUnseenWaits.
double UnexplainedNs(const System& system, const std::vector<bool>& is_recorded,
                     Schedule& schedule);

}  // namespace commreplay
