#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "report/document.h"
#include "trace/base/maybe.h"

namespace commreplay {

enum class Verdict : uint8_t { kRegressed, kImproved, kUnchanged, kInconclusive };

// What an interval rests on, from the soundest to the weakest.
enum class NoiseBasis : uint8_t {
  kExact,      // Simulated times have no noise.
  kRuns,       // The spread between runs.
  kOtherSide,  // A lone run is taken to be as noisy as the other side's runs.
  kAssumed,    // The user's figure.
  kPasses,     // The spread between one run's passes, which misses drift between runs.
  kUnknown,
};

std::string_view Name(Verdict verdict);
std::string_view Name(NoiseBasis basis);

// One side's measurements of one quantity. All times are positive.
struct Measurements {
  std::vector<double> runs_us;    // One for each run; never empty.
  std::vector<double> passes_us;  // Of a lone run, if it kept them.
  bool exact = false;
  // Other runs were dropped as slow, so a lone one is no proof of a quiet machine.
  bool thinned = false;
  // Half or more of the runs are far slower than the fastest, and the machine is not to blame.
  bool often_slow = false;
};

// The geometric mean over runs, since noise and changes are both ratios.
double TypicalUs(const Measurements& measurements);

struct Contrast {
  Measurements baseline;
  Measurements candidate;
  // Neighbouring contrasts with the same value are sizes of one sweep, in order.
  Maybe<int32_t> sweep;
};

// Changes are fractions: 0.05 is 5% slower.
struct Criteria {
  double threshold = 0.05;
  double confidence = 0.95;  // That all intervals of a comparison hold at once.
  Maybe<double> assumed_noise;
};

struct Judgement {
  double change = 0;
  std::optional<Interval> interval;  // Absent if the noise is unknown.
  NoiseBasis noise_basis = NoiseBasis::kUnknown;
  Verdict verdict = Verdict::kInconclusive;
  // If inconclusive: the runs on each side that would settle it, were change and noise to stay as
  // they are. Unknown if even kMostRunsNeeded would not.
  Maybe<int32_t> runs_needed;
};

inline constexpr int32_t kMostRunsNeeded = 1000;

// Welch's t interval on the logarithms of the times, widened for the number of contrasts
// (Bonferroni). A change counts if it is past the threshold and its interval excludes zero; a
// contrast is unchanged if its whole interval lies within the threshold. With unknown noise,
// only a gross change counts. A candidate that is often slow needs no interval, given a few runs.
// Totals come after the sweeps.
std::vector<Judgement> Judge(std::span<const Contrast> contrasts, const Criteria& criteria);

}  // namespace commreplay
