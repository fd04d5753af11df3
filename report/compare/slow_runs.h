#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "report/compare/significance.h"

namespace commreplay {

// One slow host barely moves a mean, and widens its interval. So runs are also judged one by one.

// A run must be this many times slower to stand out, however quiet the others are.
inline constexpr double kLeastSlowdownOfASlowRun = 1.25;

struct SlowRun {
  int32_t run = 0;      // Its index among the candidate's runs.
  double slowdown = 0;  // Its time over that of a good run of the baseline.
};

// A cell, and how often a rank meets it in a pass.
struct WeightedContrast {
  const Contrast* contrast = nullptr;
  double weight = 1;
};

// The candidate's runs that are slower than both the baseline and the candidate's fastest run, by
// more than `least_slowdown` and by more than the noise of the other runs explains. No noise
// explains twice the time. Slowest first.
std::vector<SlowRun> FindSlowRuns(std::span<const WeightedContrast> cells, double least_slowdown,
                                  const Criteria& criteria);

}  // namespace commreplay
