#include "report/compare/significance.h"

#include <algorithm>
#include <array>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <set>

namespace commreplay {
namespace {

// A variance that is given rather than estimated has, in effect, a normal distribution's tails.
constexpr double kKnownDegrees = 1e6;

// For the number of runs needed, where nothing tells the noise.
constexpr double kUsualNoise = 0.03;

// Where the noise is unknown, a change by more than this factor in so many sizes in a row counts.
constexpr double kGrossFactor = 1.5;
constexpr size_t kGrossSizes = 3;

// With fewer runs than this, half of them are too easily slow by chance.
constexpr size_t kOftenSlowRuns = 4;

// Lets a change of exactly a limit pass, however the logarithms were rounded.
constexpr double kRounding = 1e-12;

// How one side's log times scatter.
struct Noise {
  NoiseBasis basis = NoiseBasis::kUnknown;
  double variance = 0;  // Of one sample.
  double samples = 1;   // In the side's mean.
  double degrees = kKnownDegrees;
};

// The uncertainty of the difference between the sides' mean log times.
struct Uncertainty {
  NoiseBasis basis = NoiseBasis::kUnknown;
  double standard_error = 0;
  double degrees = kKnownDegrees;
};

double MeanLog(std::span<const double> times_us) {
  const auto add_log = [](double sum, double time_us) { return sum + std::log(time_us); };
  return std::accumulate(times_us.begin(), times_us.end(), 0.0, add_log) /
         static_cast<double>(times_us.size());
}

Noise NoiseAmong(std::span<const double> times_us, NoiseBasis basis) {
  const double mean = MeanLog(times_us);
  double squares = 0;
  for (const double time_us : times_us) squares += std::pow(std::log(time_us) - mean, 2);
  const auto samples = static_cast<double>(times_us.size());
  return {basis, squares / (samples - 1), samples, samples - 1};
}

Noise NoiseOf(const Measurements& side, const Measurements& other, const Criteria& criteria) {
  if (side.exact) return {NoiseBasis::kExact};
  if (side.runs_us.size() > 1) return NoiseAmong(side.runs_us, NoiseBasis::kRuns);
  if (criteria.assumed_noise) return {NoiseBasis::kAssumed, std::pow(*criteria.assumed_noise, 2)};
  if (side.thinned) return {};
  if (!other.exact && other.runs_us.size() > 1) {
    Noise borrowed = NoiseAmong(other.runs_us, NoiseBasis::kOtherSide);
    borrowed.samples = 1;
    return borrowed;
  }
  return side.passes_us.size() > 1 ? NoiseAmong(side.passes_us, NoiseBasis::kPasses) : Noise();
}

Uncertainty Combine(const Noise& a, const Noise& b) {
  const NoiseBasis basis = std::max(a.basis, b.basis);
  const double part_a = a.variance / a.samples;
  const double part_b = b.variance / b.samples;
  double variance = part_a + part_b;
  if (variance == 0) return {basis};
  double degrees =
      variance * variance / (part_a * part_a / a.degrees + part_b * part_b / b.degrees);
  if (basis == NoiseBasis::kOtherSide) degrees = a.degrees;  // Both parts are one estimate.
  if (a.basis == b.basis) {
    // Welch's interval is too narrow when the side with fewer runs looks quiet by chance.
    const double pooled =
        (a.variance * a.degrees + b.variance * b.degrees) / (a.degrees + b.degrees);
    variance = std::max(variance, pooled * (1 / a.samples + 1 / b.samples));
  }
  return {basis, std::sqrt(variance), degrees};
}

// A few runs often agree by chance, above all where times flip between two values. So no size is
// taken to be quieter than the median of the sizes around it.
double ErrorAmongNeighbours(std::span<const Contrast> contrasts,
                            std::span<const Uncertainty> uncertainties, size_t index) {
  constexpr size_t kReach = 2;
  const Uncertainty& own = uncertainties[index];
  if (!contrasts[index].sweep) return own.standard_error;
  std::vector<double> errors;
  const size_t end = std::min(index + kReach + 1, contrasts.size());
  for (size_t other = index - std::min(index, kReach); other < end; ++other) {
    if (contrasts[other].sweep == contrasts[index].sweep &&
        uncertainties[other].basis == own.basis) {
      errors.push_back(uncertainties[other].standard_error);
    }
  }
  std::sort(errors.begin(), errors.end());
  return std::max(own.standard_error, errors[(errors.size() - 1) / 2]);
}

// Turns log ratios and their uncertainties into verdicts, at one level of confidence.
class Scale {
 public:
  Scale(double threshold, double tail) : threshold_(threshold), tail_(tail) {}

  [[nodiscard]] double limit() const { return threshold_ + kRounding; }

  [[nodiscard]] Interval IntervalOf(double log_ratio, double standard_error, double degrees) const {
    constexpr double kWidestMargin = 30;  // Keeps the bounds finite.
    const double t = quantile(complement(boost::math::students_t(degrees), tail_));
    const double margin = std::min(t * standard_error, kWidestMargin);
    return {std::expm1(log_ratio - margin), std::expm1(log_ratio + margin)};
  }

  [[nodiscard]] Verdict VerdictOf(double log_ratio, const Interval& interval) const {
    const double change = std::expm1(log_ratio);
    if (change > limit() && interval.low > 0) return Verdict::kRegressed;
    if (change < -limit() && interval.high < 0) return Verdict::kImproved;
    if (interval.low >= -limit() && interval.high <= limit()) return Verdict::kUnchanged;
    return Verdict::kInconclusive;
  }

  // `run_variance` is that of the difference between one run of each side.
  [[nodiscard]] Maybe<int32_t> RunsNeeded(double log_ratio, double run_variance,
                                          int32_t runs_made) const {
    const auto settles = [&](int32_t runs) {
      const double error = std::sqrt(run_variance / runs);
      return VerdictOf(log_ratio, IntervalOf(log_ratio, error, 2.0 * (runs - 1))) !=
             Verdict::kInconclusive;
    };
    int32_t too_few = runs_made;
    int32_t enough = kMostRunsNeeded;
    if (too_few >= enough || !settles(enough)) return {};
    while (enough - too_few > 1) {
      const int32_t middle = std::midpoint(too_few, enough);
      (settles(middle) ? enough : too_few) = middle;
    }
    return enough;
  }

 private:
  double threshold_;
  double tail_;
};

int32_t RunsMade(const Contrast& contrast) {
  const size_t baseline = contrast.baseline.runs_us.size();
  const size_t candidate = contrast.candidate.runs_us.size();
  if (contrast.baseline.exact) return static_cast<int32_t>(candidate);
  return static_cast<int32_t>(contrast.candidate.exact ? baseline : std::min(baseline, candidate));
}

Judgement JudgeOne(const Contrast& contrast, const Uncertainty& uncertainty, const Scale& scale) {
  const double log_ratio = MeanLog(contrast.candidate.runs_us) - MeanLog(contrast.baseline.runs_us);
  Judgement judgement{.change = std::expm1(log_ratio), .noise_basis = uncertainty.basis};
  if (uncertainty.basis != NoiseBasis::kUnknown) {
    judgement.interval =
        scale.IntervalOf(log_ratio, uncertainty.standard_error, uncertainty.degrees);
    judgement.verdict = scale.VerdictOf(log_ratio, *judgement.interval);
  }
  // The gap between fast and slow runs widens the interval: the worse they are, the more it hides.
  if (contrast.candidate.often_slow && contrast.candidate.runs_us.size() >= kOftenSlowRuns &&
      judgement.change > scale.limit()) {
    judgement.verdict = Verdict::kRegressed;
  }
  if (judgement.verdict == Verdict::kInconclusive) {
    const int32_t runs = RunsMade(contrast);
    const double run_variance = judgement.interval ? std::pow(uncertainty.standard_error, 2) * runs
                                                   : 2 * kUsualNoise * kUsualNoise;
    judgement.runs_needed = scale.RunsNeeded(log_ratio, run_variance, runs);
  }
  return judgement;
}

// The verdict on a change of unknown noise, were it too large for any noise.
Verdict GrossVerdict(const Contrast& contrast, const Judgement& judgement, double threshold) {
  if (judgement.interval || contrast.baseline.thinned || contrast.candidate.thinned ||
      std::abs(judgement.change) <= threshold ||
      std::abs(std::log1p(judgement.change)) <= std::log(kGrossFactor) + kRounding) {
    return Verdict::kInconclusive;
  }
  return judgement.change > 0 ? Verdict::kRegressed : Verdict::kImproved;
}

// One size of a sweep often jumps by chance, but several in a row do not. Totals follow the cells.
void SettleGrossChanges(std::span<const Contrast> contrasts, double threshold,
                        std::span<Judgement> judgements) {
  const auto verdict_at = [&](size_t index) {
    return GrossVerdict(contrasts[index], judgements[index], threshold);
  };
  std::set<Verdict> found;
  for (size_t first = 0, end = 0; first < contrasts.size(); first = end) {
    const Verdict verdict = verdict_at(first);
    const Maybe<int32_t> sweep = contrasts[first].sweep;
    for (++end; end < contrasts.size(); ++end) {
      if (contrasts[end].sweep != sweep || verdict_at(end) != verdict) break;
    }
    if (verdict == Verdict::kInconclusive) continue;
    if (sweep ? end - first < kGrossSizes : !found.contains(verdict)) continue;
    found.insert(verdict);
    for (Judgement& judgement : judgements.subspan(first, end - first)) {
      judgement.verdict = verdict;
      judgement.runs_needed = {};
    }
  }
}

}  // namespace

std::string_view Name(Verdict verdict) {
  constexpr std::array kNames = {"regressed", "improved", "unchanged", "inconclusive"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string_view Name(NoiseBasis basis) {
  constexpr std::array kNames = {"exact", "runs", "other side", "assumed", "passes", "unknown"};
  return kNames.at(static_cast<size_t>(basis));
}

double TypicalUs(const Measurements& measurements) {
  const std::vector<double>& runs_us = measurements.runs_us;
  return runs_us.size() == 1 ? runs_us.front() : std::exp(MeanLog(runs_us));
}

std::vector<Judgement> Judge(std::span<const Contrast> contrasts, const Criteria& criteria) {
  std::vector<Uncertainty> uncertainties;
  for (const Contrast& contrast : contrasts) {
    uncertainties.push_back(Combine(NoiseOf(contrast.baseline, contrast.candidate, criteria),
                                    NoiseOf(contrast.candidate, contrast.baseline, criteria)));
  }
  const Scale scale(criteria.threshold,
                    (1 - criteria.confidence) / 2 / static_cast<double>(contrasts.size()));
  std::vector<Judgement> judgements;
  for (size_t index = 0; index < contrasts.size(); ++index) {
    Uncertainty uncertainty = uncertainties[index];
    uncertainty.standard_error = ErrorAmongNeighbours(contrasts, uncertainties, index);
    judgements.push_back(JudgeOne(contrasts[index], uncertainty, scale));
  }
  SettleGrossChanges(contrasts, criteria.threshold, judgements);
  return judgements;
}

}  // namespace commreplay
