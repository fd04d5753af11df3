#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace commreplay {

// A change lasts if it holds for this many runs.
inline constexpr size_t kLeastRunsOfALevel = 3;

// A stretch of runs that take about equally long.
struct TimeLevel {
  std::vector<size_t> runs;  // Indices, in order, without one-offs.
  double median_us = 0;
};

// Cuts positive times, in the order in which they were measured, wherever they change for good by
// more than 5%. Noise alone gives a cut in about 1% of series at most.
std::vector<TimeLevel> FindLevels(std::span<const double> times_us);

}  // namespace commreplay
