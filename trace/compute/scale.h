#pragma once

#include "trace/work.h"

namespace commreplay {

// By how much the times of each kind of work are multiplied.
struct WorkScale {
  double compute = 1;  // Copies too.
  double host = 1;
};

void ScaleWork(WorkScale scale, WorkGraph& graph);

}  // namespace commreplay
