#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "trace/op.h"

// All that a search knows of runs. It starts none itself, and reads no clock.
namespace commreplay::tune {

// What a candidate changes: environment variables, and kLibrary. The baseline's are empty.
using Settings = std::map<std::string, std::string>;

// No variable can have this name.
inline constexpr const char* kLibrary = "nccl-library";

// The calls that a tuner plugin cannot tell apart.
struct CallShape {
  Op op = Op::kAllReduce;
  int32_t ranks = 0;
  int64_t bytes = 0;

  friend auto operator<=>(const CallShape&, const CallShape&) = default;
};

struct Measurement {
  std::string failure_status;  // Empty if the run went well.
  std::string failure;
  double wall_seconds = 0;
  double pass_us = 0;
  std::map<CallShape, double> time_per_rank_us;

  [[nodiscard]] bool failed() const { return !failure_status.empty(); }
};

struct RunOrder {
  // A search that is told the same measurements asks for the same keys, and so can be resumed.
  std::string key;
  Settings settings;
  bool validate = false;
  std::optional<double> seconds_left;  // Of the budget.
};

// Gives nothing if the run was cut short by the budget or the user, which ends the search.
using Measure = std::function<std::optional<Measurement>(const RunOrder&)>;

}  // namespace commreplay::tune
