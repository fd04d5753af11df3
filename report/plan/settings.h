#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/plan.pb.h"
#include "report/document.h"

namespace commreplay {

// One of the values that make a scenario.
struct ScenarioSetting {
  Column column;
  std::string_view flag;
  std::string_view words;  // With places for the value and a plural's s: "{} rank{}".
  Value (*of)(const results::Scenario&) = nullptr;
  bool varies = false;     // Among the plan's scenarios, if only because their systems do.
  bool is_listed = false;  // Its flag has several values.
};

std::vector<ScenarioSetting> SettingsOf(const results::CapacityPlan& plan);

enum class Naming : uint8_t { kWhatIsListed, kWhatIsListedButRanks, kWhatIsShared };

// "b200, 64 ranks, 400 Gb/s". May be empty.
std::string NameOf(const results::Scenario& scenario, const std::vector<ScenarioSetting>& settings,
                   Naming naming);

}  // namespace commreplay
