#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "proto/plan.pb.h"
#include "report/result.h"

namespace commreplay {

using results::CapacityPlan;

inline constexpr const char* kVerdictBest = "best";
inline constexpr const char* kVerdictTooClose = "too close";
inline constexpr const char* kVerdictSlower = "slower";
inline constexpr const char* kVerdictFailed = "failed";

// What a plan needs of a result. Thousands of these fit where whole results would not.
struct ScenarioOutcome {
  Result result;  // Without its lists.
  std::string limiting_link;
};
ScenarioOutcome OutcomeOf(Result result);

struct ScenarioRun {
  results::Scenario setup;  // Its flags, system, ranks and other values.
  std::optional<ScenarioOutcome> outcome;
  std::string failure;  // Why there is no outcome.
};

// The correlation between the errors of two scenarios, by their places.
using SharedError = std::function<double(size_t, size_t)>;

// Names the scenarios, finds the one with the most throughput, and judges the others against it.
// `notes` go before the scenarios' own. An Error if none could run.
CapacityPlan PlanOf(const std::vector<ScenarioRun>& runs, const SharedError& shared_error,
                    const Notes& notes);

}  // namespace commreplay
