#pragma once

#include <span>

#include "trace/work.h"

namespace commreplay {

// By how much the times of each kind of work are multiplied.
struct WorkScale {
  double compute = 1;  // Copies too.
  double host = 1;
};

// Whether it is work that took a known time. Only a profile shows the host's: elsewhere, a host's
// activity holds a call back until its recorded start.
bool IsTimedWork(const WorkGraph& graph, const Activity& activity);

void ScaleWork(WorkScale scale, WorkGraph& graph);

// One factor for each activity. What starts before another's end does so at the same share of it.
void ScaleActivities(std::span<const double> factors, WorkGraph& graph);

}  // namespace commreplay
