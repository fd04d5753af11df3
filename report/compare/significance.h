#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "report/compare/noise.h"
#include "trace/base/maybe.h"

namespace commreplay {

enum class Verdict : uint8_t { kRegressed, kImproved, kUnchanged, kInconclusive };

// What an interval rests on.
enum class NoiseBasis : uint8_t {
  kExact,         // Simulated times have no noise.
  kRuns,          // The spread between runs.
  kRunsAndPrior,  // The same, of too few runs to do without the prior.
  kAssumed,       // The user's figure, in place of the prior.
  kPrior,         // One run a side.
};

std::string_view Name(Verdict verdict);
std::string_view Name(NoiseBasis basis);

// Changes are fractions: 0.05 is 5% slower.
struct Criteria {
  double threshold = 0.05;
  double confidence = 0.95;     // That all intervals of a comparison hold at once.
  Maybe<double> assumed_noise;  // Standard deviation between runs; replaces the prior.
};

Prior PriorOf(const Criteria& criteria);

struct Judgement {
  double change = 0;
  double change_low = 0;
  Maybe<double> change_high;  // Unknown where the runs scatter too widely to bound the change.
  NoiseBasis noise_basis = NoiseBasis::kExact;
  Verdict verdict = Verdict::kInconclusive;
  // If inconclusive: the runs on each side that would settle it, were change and noise to stay as
  // they are. Unknown if even a thousand would not.
  Maybe<int32_t> runs_needed;
};

// A change counts if it is past the threshold and its interval excludes zero. A contrast is
// unchanged if its whole interval lies within the threshold.
Judgement JudgeTotal(const Contrast& total, const Criteria& criteria);
// The intervals are widened for the number of cells, since any of them can stop the gate.
std::vector<Judgement> JudgeCells(std::span<const Contrast> cells, const Criteria& criteria);

// The value that Student's t exceeds with probability `tail`.
double StudentQuantile(double degrees, double tail);

}  // namespace commreplay
