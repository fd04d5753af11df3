#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/base/maybe.h"

namespace commreplay {

// How much times scatter between runs. Noise and changes are both ratios, so every variance here is
// of the logarithm of a time. docs/comparing.md explains the method.

// One run's figure for one cell or total.
struct RunTime {
  int32_t run = 0;     // Its index among its side's runs.
  double time_us = 0;  // Positive.
  // Standard error from the run's own passes or calls. It is large where one of them stalled.
  Maybe<double> error;
};

using RunTimes = std::vector<RunTime>;

// One cell or total, as both sides measured it. Neither side is empty.
struct Contrast {
  RunTimes baseline;
  RunTimes candidate;
  bool exact = false;  // Free of noise, as simulated times are.
  // Neighbouring contrasts with the same value are sizes of one sweep, in order.
  int32_t sweep = 0;
};

double MeanUs(const RunTimes& times);

// log(candidate / baseline).
double LogRatio(const Contrast& contrast);

// The standard error of the logarithm of the mean of two or more positive times.
double ErrorOfLogMean(std::span<const double> times_us);

// A sum of squared deviations, and its degrees of freedom.
struct Scatter {
  double squares = 0;
  double degrees = 0;
};

// The variance of one run's figure, and the degrees of freedom behind that estimate.
struct Noise {
  double variance = 0;
  double degrees = 0;
};

// Standard deviations that stand in for runs that were not made.
struct Prior {
  double drift = 0.05;  // Shared by all cells of a run.
  double own = 0.03;    // Of each cell, on top of that.
};

// The prior fills an estimate up to this many degrees of freedom, which four runs a side have.
inline constexpr double kEnoughDegrees = 6;

Noise WithPrior(Scatter scatter, double prior_deviation);

// Between the runs of each side.
Scatter ScatterOf(const Contrast& contrast);

struct SharedNoise {
  Noise drift;
  std::vector<Noise> own;  // For each cell.
};

// With fewer cells, drift cannot be told from a cell's own noise.
inline constexpr size_t kLeastCellsToShare = 3;

// Splits the scatter of cells that were measured in the same runs into drift and each cell's own
// noise, and lets a cell borrow from the others what its few runs cannot tell.
SharedNoise ShareNoise(std::span<const Contrast* const> cells, const Prior& prior);

}  // namespace commreplay
