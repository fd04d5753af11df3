#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tune/search/heat.h"

// Finds the settings that help, one at a time; docs/tuning.md explains the method.
//
//   best so far ──► race: it plus each option ──► confirm the leader on fresh runs ──┐
//        ▲                                                                           │
//        └───────────────────────────────────────────────────────────────────────────┘
namespace commreplay::tune {

// One thing to try, which is taken or left as a whole.
struct Option {
  Settings settings;
  std::set<std::string> rules_out;  // Names that it cannot go with, besides its own.
};

struct SearchSpace {
  std::vector<Option> options;
  // These get a verdict whether they are faster or slower. The faster ones become options.
  std::vector<std::string> libraries;
  // May be empty. Shown the first race, it may give one more option.
  std::function<std::optional<Option>(const Heat&)> derive;
};

enum class Ending : uint8_t {
  kSettled,
  kRoundLimit,  // Without a budget, some candidate was given up as too close to call.
  kCutShort,    // By the budget, or by Measure.
  kBaselineFailed,
};

struct Findings {
  std::vector<Trial> trials;  // In the order of their heats.
  // The trial against the baseline of the settings to recommend, if there are any.
  std::optional<Trial> recommended;
  Ending ending = Ending::kSettled;
  std::optional<Measurement> baseline_failure;
};

// The chance that a search recommends any option that does not help is at most this, however many
// it tries.
inline constexpr double kFalseRecommendationRate = 0.025;

Findings Search(const SearchSpace& space, const Rules& rules, const Measure& measure);

}  // namespace commreplay::tune
