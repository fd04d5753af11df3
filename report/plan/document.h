#pragma once

#include <vector>

#include "report/document.h"
#include "report/plan/plan.h"

namespace commreplay {

Document DocumentOf(const CapacityPlan& plan);

// The parts of that document.
std::vector<Headline> PlanHeadlines(const CapacityPlan& plan);
std::vector<Chart> PlanCharts(const CapacityPlan& plan);

// Those that ran, the most throughput first.
std::vector<const results::Scenario*> RankedScenarios(const CapacityPlan& plan);

bool HasSeveralSizes(const CapacityPlan& plan);

inline const char* StepOrPass(const CapacityPlan& plan) {
  return plan.whole_pass() ? "pass" : "step";
}

}  // namespace commreplay
