#pragma once

#include "proto/overview.pb.h"

namespace commreplay {

// Ranks the configurations of each workload that has several.
void AddRankings(results::Overview& overview);

}  // namespace commreplay
