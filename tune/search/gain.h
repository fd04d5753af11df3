#pragma once

#include <cstddef>
#include <span>

namespace commreplay::tune {

// Shares of the reference's time that a candidate saves. A slower one has a negative gain.
struct Gain {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

inline constexpr size_t kLeastRoundsForGain = 3;

// Takes times by round, of which both have kLeastRoundsForGain or more, and uses the rounds that
// both have. The true gain lies beyond each end of the interval with probability `tail`.
Gain GainOf(std::span<const double> candidate_us, std::span<const double> reference_us,
            double tail);

// Whether a few disturbed runs may be hiding a gain: there are few rounds yet, and the candidate's
// fastest run beats the reference's fastest by `margin`.
bool MayBeUnlucky(std::span<const double> candidate_us, std::span<const double> reference_us,
                  double margin);

// Whether a search without a budget should spend more runs on the candidate: its gain is likely to
// reach `threshold`, or a large one may be hidden.
bool ShowsPromise(std::span<const double> candidate_us, std::span<const double> reference_us,
                  double threshold);

// The geometric mean of the faster half, which disturbances move least. Only for ranking.
double UndisturbedUs(std::span<const double> times_us);

}  // namespace commreplay::tune
