#include "report/compare/significance.h"

#include <algorithm>
#include <array>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace commreplay {
namespace {

constexpr int32_t kMostRunsNeeded = 1000;

// Lets a change of exactly a limit pass, however the logarithms were rounded.
constexpr double kRounding = 1e-12;

// Of the chance that an interval misses, drift between runs gets this share at each end.
constexpr double kDriftShare = 0.2;

// One source of noise in a contrast, and the chance allowed for it to exceed its margin.
struct Term {
  Noise noise;
  double tail = 0;
};

// A contrast's interval reaches as far as the sum of its terms' margins.
struct Uncertainty {
  std::vector<Term> terms;
  double widening = 1;
};

// A side with one run has only that run's passes to show whether a stall made its figure.
double VarianceWithinLoneRuns(const Contrast& contrast) {
  double variance = 0;
  for (const RunTimes* side : {&contrast.baseline, &contrast.candidate}) {
    if (side->size() == 1) variance += std::pow(side->front().error.value_or(0), 2);
  }
  return variance;
}

class Judge {
 public:
  explicit Judge(const Criteria& criteria) : criteria_(criteria) {}

  // Half the width of the interval around the log ratio. The last term is the contrast's own.
  double Margin(const Contrast& contrast, const Uncertainty& uncertainty) {
    if (contrast.exact) return 0;
    const double per_run = 1 / static_cast<double>(contrast.baseline.size()) +
                           1 / static_cast<double>(contrast.candidate.size());
    double margin = 0;
    for (const Term& term : uncertainty.terms) {
      const double within =
          &term == &uncertainty.terms.back() ? VarianceWithinLoneRuns(contrast) : 0;
      margin += Quantile(term.noise.degrees, term.tail) *
                std::sqrt(term.noise.variance * per_run + within);
    }
    return margin * uncertainty.widening;
  }

  [[nodiscard]] Verdict VerdictOf(double log_ratio, double margin) const {
    const double limit = criteria_.threshold + kRounding;
    const double change = std::expm1(log_ratio);
    if (change > limit && log_ratio > margin) return Verdict::kRegressed;
    if (change < -limit && log_ratio < -margin) return Verdict::kImproved;
    const bool within =
        std::expm1(log_ratio - margin) >= -limit && std::expm1(log_ratio + margin) <= limit;
    return within ? Verdict::kUnchanged : Verdict::kInconclusive;
  }

  Judgement JudgementOf(const Contrast& contrast, const Uncertainty& uncertainty) {
    constexpr double kWidestFactor = 10;  // A bound further off than this tells nothing.
    const double log_ratio = LogRatio(contrast);
    const double margin = Margin(contrast, uncertainty);
    Judgement judgement{.change = std::expm1(log_ratio),
                        .change_low = std::expm1(log_ratio - margin),
                        .noise_basis = BasisOf(contrast),
                        .verdict = VerdictOf(log_ratio, margin)};
    if (margin <= std::log(kWidestFactor)) judgement.change_high = std::expm1(log_ratio + margin);
    if (judgement.verdict == Verdict::kInconclusive) {
      judgement.runs_needed = RunsNeeded(contrast, uncertainty);
    }
    return judgement;
  }

 private:
  double Quantile(double degrees, double tail) {
    const auto [entry, is_new] = quantiles_.try_emplace({degrees, tail});
    if (is_new) entry->second = StudentQuantile(degrees, tail);
    return entry->second;
  }

  [[nodiscard]] NoiseBasis BasisOf(const Contrast& contrast) const {
    const auto degrees =
        static_cast<double>(contrast.baseline.size() + contrast.candidate.size() - 2);
    if (contrast.exact) return NoiseBasis::kExact;
    if (degrees >= kEnoughDegrees) return NoiseBasis::kRuns;
    if (criteria_.assumed_noise) return NoiseBasis::kAssumed;
    return degrees > 0 ? NoiseBasis::kRunsAndPrior : NoiseBasis::kPrior;
  }

  Maybe<int32_t> RunsNeeded(const Contrast& contrast, const Uncertainty& uncertainty) {
    const double log_ratio = LogRatio(contrast);
    const auto settles = [&](int32_t runs) {
      double margin = 0;
      for (const Term& term : uncertainty.terms) {
        margin += Quantile(std::max(term.noise.degrees, 2.0 * (runs - 1)), term.tail) *
                  std::sqrt(term.noise.variance * 2 / runs);
      }
      return VerdictOf(log_ratio, margin) != Verdict::kInconclusive;
    };
    auto too_few =
        static_cast<int32_t>(std::min(contrast.baseline.size(), contrast.candidate.size()));
    int32_t enough = kMostRunsNeeded;
    if (too_few >= enough || !settles(enough)) return {};
    while (enough - too_few > 1) {
      const int32_t middle = std::midpoint(too_few, enough);
      (settles(middle) ? enough : too_few) = middle;
    }
    return enough;
  }

  Criteria criteria_;
  std::map<std::pair<double, double>, double> quantiles_;  // By degrees and tail.
};

// For a contrast that is judged by its own runs, as one of `family` such.
Uncertainty UnsharedUncertainty(const Contrast& contrast, const Criteria& criteria, double family) {
  return {{{WithPrior(ScatterOf(contrast), PriorOf(criteria).drift),
            (1 - criteria.confidence) * kDriftShare / family}}};
}

// Cells share their drift if they come from the same runs. Each op may have files of its own.
std::vector<std::vector<const Contrast*>> GroupByRuns(std::span<const Contrast> cells) {
  std::map<std::array<std::vector<int32_t>, 2>, std::vector<const Contrast*>> by_runs;
  for (const Contrast& cell : cells) {
    std::array<std::vector<int32_t>, 2> runs;
    for (const RunTime& time : cell.baseline) runs[0].push_back(time.run);
    for (const RunTime& time : cell.candidate) runs[1].push_back(time.run);
    by_runs[std::move(runs)].push_back(&cell);
  }
  std::vector<std::vector<const Contrast*>> groups;
  groups.reserve(by_runs.size());
  for (auto& [runs, group] : by_runs) groups.push_back(std::move(group));
  return groups;
}

// Bonferroni's correction: a group has one drift, but each cell has noise of its own.
std::vector<Uncertainty> UncertaintiesOf(std::span<const Contrast> cells,
                                         const Criteria& criteria) {
  const std::vector<std::vector<const Contrast*>> groups = GroupByRuns(cells);
  const auto family = static_cast<double>(cells.size());
  const double miss = 1 - criteria.confidence;
  std::vector<Uncertainty> uncertainties(cells.size());
  for (const std::vector<const Contrast*>& group : groups) {
    if (group.size() < kLeastCellsToShare) {
      for (const Contrast* cell : group) {
        uncertainties[cell - cells.data()] = UnsharedUncertainty(*cell, criteria, family);
      }
      continue;
    }
    const SharedNoise noise = ShareNoise(group, PriorOf(criteria));
    for (size_t index = 0; index < group.size(); ++index) {
      uncertainties[group[index] - cells.data()].terms = {
          {noise.drift, miss * kDriftShare / static_cast<double>(groups.size())},
          {noise.own[index], miss / 2 / family}};
    }
  }
  return uncertainties;
}

// One size of a table often jumps by chance, and two in a row seldom do. So a single sample that
// changed, where the sizes beside it did not, must clear twice the margin.
void DoubtLoneJumps(std::span<const Contrast> cells, Judge& judge,
                    std::span<Uncertainty> uncertainties) {
  std::vector<Verdict> verdicts;
  for (size_t index = 0; index < cells.size(); ++index) {
    const Contrast& cell = cells[index];
    verdicts.push_back(judge.VerdictOf(LogRatio(cell), judge.Margin(cell, uncertainties[index])));
  }
  for (size_t index = 0; index < cells.size(); ++index) {
    const Contrast& cell = cells[index];
    if (verdicts[index] != Verdict::kRegressed && verdicts[index] != Verdict::kImproved) continue;
    const RunTimes& slower =
        verdicts[index] == Verdict::kRegressed ? cell.candidate : cell.baseline;
    if (slower.size() > 1 || slower.front().error) continue;
    bool has_neighbour = false;
    bool is_confirmed = false;
    for (const size_t other : {index - 1, index + 1}) {
      if (other >= cells.size() || cells[other].sweep != cell.sweep) continue;
      has_neighbour = true;
      // At least half as large a change, in the same direction.
      is_confirmed = is_confirmed || verdicts[other] == verdicts[index] ||
                     LogRatio(cells[other]) / LogRatio(cell) >= 0.5;
    }
    if (has_neighbour && !is_confirmed) uncertainties[index].widening = 2;
  }
}

}  // namespace

std::string_view Name(Verdict verdict) {
  constexpr std::array kNames = {"regressed", "improved", "unchanged", "inconclusive"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string_view Name(NoiseBasis basis) {
  constexpr std::array kNames = {"exact", "runs", "runs and prior", "assumed", "prior"};
  return kNames.at(static_cast<size_t>(basis));
}

Prior PriorOf(const Criteria& criteria) {
  return criteria.assumed_noise ? Prior{.drift = *criteria.assumed_noise, .own = 0} : Prior();
}

Judgement JudgeTotal(const Contrast& total, const Criteria& criteria) {
  return Judge(criteria).JudgementOf(total, UnsharedUncertainty(total, criteria, 1));
}

std::vector<Judgement> JudgeCells(std::span<const Contrast> cells, const Criteria& criteria) {
  Judge judge(criteria);
  std::vector<Uncertainty> uncertainties = UncertaintiesOf(cells, criteria);
  DoubtLoneJumps(cells, judge, uncertainties);
  std::vector<Judgement> judgements;
  for (size_t index = 0; index < cells.size(); ++index) {
    judgements.push_back(judge.JudgementOf(cells[index], uncertainties[index]));
  }
  return judgements;
}

double StudentQuantile(double degrees, double tail) {
  return quantile(complement(boost::math::students_t(degrees), tail));
}

}  // namespace commreplay
