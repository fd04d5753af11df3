#pragma once

#include "proto/overview.pb.h"
#include "trace/base/notes.h"

namespace commreplay {

// Puts the runs of each workload that tell when they ran in order, and finds the lasting changes.
void AddTrends(results::Overview& overview, Notes& notes);

}  // namespace commreplay
