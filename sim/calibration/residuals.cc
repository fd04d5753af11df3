#include "sim/calibration/residuals.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>
#include <utility>
#include <vector>

#include "sim/calibration/seen.h"

namespace commreplay {
namespace {

// Reruns on a quiet machine differ by up to this.
constexpr double kNoise = 0.03;
// No sound run has been seen to miss its own fit by so much at most of its sizes.
constexpr double kImplausibleFactor = 3;

double Rounded(double factor) {
  return std::clamp(std::round(1000 * factor) / 1000, 1 / kMostCorrection, kMostCorrection);
}

// Their median. Between two, the one that corrects less: a mean would keep half of a bad run.
double FactorOfRepeats(std::vector<double> factors) {
  std::ranges::sort(factors);
  return std::clamp(1.0, factors[(factors.size() - 1) / 2], factors[factors.size() / 2]);
}

// Runs of one op with so many ranks per domain, whatever NCCL chose.
using Series = std::pair<Op, int32_t>;
using LogFactorsByRanks = std::map<int32_t, std::vector<double>>;

std::map<Series, LogFactorsByRanks> SeriesOf(const Corrections& residuals) {
  std::map<Series, LogFactorsByRanks> series;
  for (const auto& [kind, curves] : residuals.curves) {
    for (const auto& [ranks, curve] : curves) {
      std::vector<double>& run = series[{kind.op, kind.ranks_per_domain}][ranks];
      for (const auto& [bytes, factor] : curve) run.push_back(std::log(factor));
    }
  }
  return series;
}

// Whether a run is implausibly far off, and the runs on either side are not even half as far.
bool IsBadRun(const LogFactorsByRanks& runs, int32_t ranks) {
  constexpr size_t kLeastSizes = 4;  // Fewer may all lie on one bump.
  const auto run = runs.find(ranks);
  if (runs.size() == 1 || run->second.size() < kLeastSizes) return false;
  const double own = QuantileOf(run->second, 0.5);
  if (std::abs(own) <= std::log(kImplausibleFactor)) return false;
  const auto confirms = [&](const auto& other) {
    return QuantileOf(other->second, 0.5) / own > 0.5;
  };
  return !(run != runs.begin() && confirms(std::prev(run))) &&
         !(std::next(run) != runs.end() && confirms(std::next(run)));
}

// The sizes of a run on a sick node, or in the wrong unit, would all confirm each other.
Corrections WithoutBadRuns(Corrections residuals) {
  const std::map<Series, LogFactorsByRanks> series = SeriesOf(residuals);
  for (auto& [kind, curves] : residuals.curves) {
    const LogFactorsByRanks& runs = series.at({kind.op, kind.ranks_per_domain});
    std::erase_if(curves, [&](const auto& run) { return IsBadRun(runs, run.first); });
  }
  return residuals;
}

// The logarithms of the factors next to one: in its own run, and in the runs on either side.
std::vector<double> NeighboursOf(const RunKind& kind, const CorrectionCurves& curves,
                                 CorrectionCurves::const_iterator run,
                                 CorrectionCurve::const_iterator point) {
  std::vector<double> neighbours;
  const auto add_from = [&](const auto& other) {
    neighbours.push_back(
        LogFactorAt(other->second, LikeBytes(kind, run->first, point->first, other->first)));
  };
  if (point != run->second.begin()) neighbours.push_back(std::log(std::prev(point)->second));
  if (std::next(point) != run->second.end()) {
    neighbours.push_back(std::log(std::next(point)->second));
  }
  if (run != curves.begin()) add_from(std::prev(run));
  if (std::next(run) != curves.end()) add_from(std::next(run));
  return neighbours;
}

double ConfirmedFactor(double factor, const std::vector<double>& neighbours) {
  double confirmed = 0;
  for (const double neighbour : neighbours) {
    confirmed = std::ranges::max(confirmed, AgreedPart(std::log(factor), neighbour), {},
                                 [](double part) { return std::abs(part); });
  }
  return std::abs(confirmed) > kNoise ? Rounded(std::exp(confirmed)) : 1;
}

CorrectionCurve ThinnedCurve(const CorrectionCurve& curve) {
  constexpr double kTolerance = 0.005;
  CorrectionCurve kept = {*curve.begin(), *curve.rbegin()};
  auto from = curve.begin();
  for (auto to = std::next(from); to != curve.end(); ++to) {
    const CorrectionCurve line = {*from, *to};
    const bool misses = std::any_of(from, to, [&](const auto& point) {
      return std::abs(LogFactorAt(line, point.first) - std::log(point.second)) > kTolerance;
    });
    if (!misses) continue;
    from = std::prev(to);
    kept.insert(*from);
  }
  return kept;
}

}  // namespace

Corrections ResidualsOf(const System& system, std::span<const Measurement> measurements) {
  Predictor predictor(system, measurements);
  const std::vector<Cost> costs = predictor.Costs(system);
  std::map<std::tuple<RunKind, int32_t, int64_t>, std::vector<double>> repeats;
  for (size_t index = 0; index < costs.size(); ++index) {
    const Measurement& measurement = measurements[index];
    const Shape& shape = measurement.shape;
    const Placement& group = predictor.PlacementOf(shape);
    if (shape.ranks == 1 || measurement.bytes == 0 ||
        (group.domains > 1 &&
         NetworkOf(WithOverrides(system, shape.machine)) != NetworkOf(system))) {
      continue;
    }
    const RunKind kind =
        RunKindOf(shape.op, shape.ranks, group.most_in_a_domain, costs[index].choice);
    repeats[{kind, shape.ranks, measurement.bytes}].push_back(measurement.time_us /
                                                              costs[index].time_us);
  }
  Corrections residuals;
  for (const auto& [key, factors] : repeats) {
    const auto& [kind, ranks, bytes] = key;
    residuals.curves[kind][ranks][static_cast<double>(bytes)] = Rounded(FactorOfRepeats(factors));
  }
  return residuals;
}

Corrections Confirmed(const Corrections& residuals) {
  const Corrections sound = WithoutBadRuns(residuals);
  Corrections confirmed;
  for (const auto& [kind, curves] : sound.curves) {
    CorrectionCurves kept;
    bool corrects = false;
    for (auto run = curves.begin(); run != curves.end(); ++run) {
      for (auto point = run->second.begin(); point != run->second.end(); ++point) {
        const double factor =
            ConfirmedFactor(point->second, NeighboursOf(kind, curves, run, point));
        kept[run->first][point->first] = factor;
        corrects = corrects || factor != 1;
      }
    }
    if (corrects) confirmed.curves[kind] = std::move(kept);
  }
  return confirmed;
}

Corrections Thinned(Corrections corrections) {
  for (auto& [kind, curves] : corrections.curves) {
    for (auto& [ranks, curve] : curves) curve = ThinnedCurve(curve);
  }
  return corrections;
}

}  // namespace commreplay
