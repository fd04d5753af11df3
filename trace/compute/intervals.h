#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/compute/play.h"

namespace commreplay {

// The time in which at least one of some activities runs.
class Intervals {
 public:
  Intervals() = default;
  // In any order. They may overlap or be empty.
  explicit Intervals(std::vector<ActivityTime> times);

  [[nodiscard]] Intervals UnitedWith(const Intervals& other) const;

  // How much of the window is covered, in logarithmic time.
  [[nodiscard]] int64_t WithinNs(ActivityTime window) const;

  // In order, and apart from each other.
  [[nodiscard]] std::span<const ActivityTime> merged() const { return merged_; }

 private:
  [[nodiscard]] int64_t BeforeNs(int64_t time_ns) const;

  std::vector<ActivityTime> merged_;
  std::vector<int64_t> sums_ns_;  // The length of each interval and of all before it.
};

}  // namespace commreplay
