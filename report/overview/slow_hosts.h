#pragma once

#include "proto/overview.pb.h"
#include "report/traits.h"

namespace commreplay {

// Holds the hosts of reruns against each other. `runs` are those of the overview, which has its
// trends.
void AddSuspects(Runs runs, results::Overview& overview);

}  // namespace commreplay
