#include "sim/calibration/residuals.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>
#include <vector>

#include "sim/calibration/seen.h"

namespace commreplay {
namespace {

// Reruns on a quiet machine differ by up to this.
constexpr double kNoise = 0.03;

double Rounded(double factor) {
  return std::clamp(std::round(1000 * factor) / 1000, 1 / kMostCorrection, kMostCorrection);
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
    residuals.curves[kind][ranks][static_cast<double>(bytes)] = Rounded(QuantileOf(factors, 0.5));
  }
  return residuals;
}

Corrections Confirmed(const Corrections& residuals) {
  Corrections confirmed;
  for (const auto& [kind, curves] : residuals.curves) {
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
