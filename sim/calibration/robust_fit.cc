#include "sim/calibration/robust_fit.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>

namespace commreplay {
namespace {

// Residuals up to this are noise: two machines of one kind differ by about as much.
constexpr double kNoise = 0.08;
// An unknown that is off by its spread costs as much as this many residuals of kNoise.
constexpr double kPriorWeight = 4;
// Falls in the loss too small for another move, and for a change to the base system.
constexpr double kNegligibleGain = 0.02;
constexpr double kInsignificantLoss = 0.5;
// The data must narrow an unknown to this share of its spread, and to this error, to determine it.
constexpr double kDeterminedShare = 0.9;
constexpr double kMostStandardError = 1;

using Vector = std::vector<double>;

Eigen::Map<const Eigen::VectorXd> AsColumn(const Vector& vector) {
  return {vector.data(), std::ssize(vector)};
}

double Square(double number) { return number * number; }

double Cauchy(double number, double scale) { return std::log1p(Square(number / scale)); }

// The weight on a square that has the same slope as Cauchy() at `number`.
double CauchyWeight(double number, double scale) { return 1 / (Square(scale) + Square(number)); }

class Fit {
 public:
  Fit(std::span<const Unknown> unknowns, const Residuals& residuals, double prior_weight,
      std::span<const double> weights = {})
      : unknowns_(unknowns.begin(), unknowns.end()),
        residuals_(residuals),
        prior_weight_(prior_weight),
        weights_(weights) {}

  [[nodiscard]] Vector RunLocally() const {
    return Descend(Descend(Vector(unknowns_.size()), 4 * kNoise), kNoise);
  }

  std::vector<Estimate> Run() && {
    // The loss has many minima. From afar every measurement looks like an outlier, so one attempt
    // narrows its scale gradually; outliers can mislead that one, so the others do not.
    const Vector zero(unknowns_.size());
    const std::array attempts = {Descend(zero, kNoise),
                                 Descend(Descend(Descend(zero, 16 * kNoise), 4 * kNoise), kNoise),
                                 Descend(FewLargeChanges(2 * kNoise), kNoise)};
    Vector values = *std::ranges::min_element(
        attempts, {}, [&](const Vector& attempt) { return Loss(attempt, kNoise); });
    constexpr int kMostRounds = 3;
    for (int round = 0; round < kMostRounds && Jump(values); ++round) {
      values = Descend(values, kNoise);
    }

    std::vector<Estimate> estimates = Uncertainties(values);
    for (size_t index = 0; index < values.size(); ++index) {
      estimates[index].determined = estimates[index].determined || !FixAtZero(index, values);
    }
    values = Descend(values, kNoise);
    for (size_t index = 0; index < values.size(); ++index) estimates[index].value = values[index];
    return estimates;
  }

 private:
  // Half the loss's slope and curvature, with the residuals taken as linear in the unknowns.
  struct Quadratic {
    Eigen::VectorXd slope;
    Eigen::MatrixXd curvature;
  };

  [[nodiscard]] double Clamped(size_t index, double value) const {
    return std::clamp(value, unknowns_[index].least, unknowns_[index].most);
  }

  [[nodiscard]] double WeightOf(size_t index) const {
    return weights_.empty() ? 1 : weights_[index];
  }

  // The factor in front keeps a residual's greatest influence the same at every scale.
  [[nodiscard]] double Loss(const Vector& values, double scale) const {
    double loss = 0;
    const Vector residuals = residuals_(values);
    for (size_t index = 0; index < residuals.size(); ++index) {
      loss += WeightOf(index) * scale / kNoise * Cauchy(residuals[index], scale);
    }
    for (size_t index = 0; index < values.size(); ++index) {
      loss += prior_weight_ * Cauchy(values[index], unknowns_[index].spread);
    }
    return loss;
  }

  [[nodiscard]] Quadratic Approximate(Vector values, double scale) const {
    constexpr double kNudge = 1e-3;
    const Vector residuals = residuals_(values);
    Eigen::MatrixXd derivatives(std::ssize(residuals), std::ssize(values));
    Eigen::VectorXd prior_weights(std::ssize(values));
    for (Eigen::Index index = 0; index < std::ssize(values); ++index) {
      const double value = values[index];
      values[index] += kNudge;
      const Vector nudged = residuals_(values);
      values[index] = value;
      derivatives.col(index) = (AsColumn(nudged) - AsColumn(residuals)) / kNudge;
      prior_weights[index] = prior_weight_ * CauchyWeight(value, unknowns_[index].spread);
    }
    Eigen::VectorXd weights(std::ssize(residuals));
    for (Eigen::Index index = 0; index < weights.size(); ++index) {
      weights[index] = WeightOf(index) * scale / kNoise * CauchyWeight(residuals[index], scale);
    }
    const Eigen::MatrixXd weighted = derivatives.transpose() * weights.asDiagonal();
    Quadratic quadratic{
        weighted * AsColumn(residuals) + prior_weights.cwiseProduct(AsColumn(values)),
        weighted * derivatives};
    quadratic.curvature.diagonal() += prior_weights;
    return quadratic;
  }

  // Takes an unknown that presses against a bound out of the move.
  void HoldAtBounds(const Vector& values, Quadratic& quadratic) const {
    for (Eigen::Index index = 0; index < std::ssize(values); ++index) {
      const Unknown& unknown = unknowns_[index];
      if (values[index] != (quadratic.slope[index] > 0 ? unknown.least : unknown.most)) continue;
      quadratic.slope[index] = 0;
      quadratic.curvature.row(index).setZero();
      quadratic.curvature.col(index).setZero();
      quadratic.curvature(index, index) = 1;
    }
  }

  // Levenberg and Marquardt's method, to the nearest minimum.
  [[nodiscard]] Vector Descend(Vector values, double scale) const {
    constexpr int kMostMoves = 60;
    constexpr double kLeastDamping = 0.1;
    constexpr double kMostDamping = 1e6;
    double loss = Loss(values, scale);
    double damping = 10;
    for (int count = 0; count < kMostMoves; ++count) {
      Quadratic quadratic = Approximate(values, scale);
      HoldAtBounds(values, quadratic);
      const double previous_loss = loss;
      while (loss == previous_loss && damping < kMostDamping) {
        Eigen::MatrixXd damped = quadratic.curvature;
        damped.diagonal().array() += damping;
        const Eigen::VectorXd move = damped.ldlt().solve(quadratic.slope);
        Vector moved(values.size());
        for (Eigen::Index index = 0; index < move.size(); ++index) {
          moved[index] = Clamped(index, values[index] - move[index]);
        }
        if (const double moved_loss = Loss(moved, scale); moved_loss < loss) {
          loss = moved_loss;
          values = std::move(moved);
          damping = std::max(damping / 5, kLeastDamping);
        } else {
          damping *= 8;
        }
      }
      if (previous_loss - loss < kNegligibleGain * scale / kNoise) break;
    }
    return values;
  }

  // The best few large changes, one after the other. This finds a bottleneck that the base system
  // does not have, to which no slope leads.
  [[nodiscard]] Vector FewLargeChanges(double scale) const {
    constexpr int kChanges = 3;
    Vector best(unknowns_.size());
    double least_loss = Loss(best, scale);
    for (int count = 0; count < kChanges; ++count) {
      const Vector from = best;
      for (size_t index = 0; index < from.size(); ++index) {
        for (const double value : {-5.0, -4.0, -3.0, -2.0, -1.4, -0.7, 0.7, 1.4, 2.5}) {
          Vector changed = from;
          changed[index] = Clamped(index, value);
          if (const double loss = Loss(changed, scale); loss < least_loss) {
            least_loss = loss;
            best = std::move(changed);
          }
        }
      }
    }
    return best;
  }

  // An algorithm that never wins has no slope to follow, so this tries large moves of one unknown
  // at a time. Returns whether one helped.
  bool Jump(Vector& values) const {
    const double first_loss = Loss(values, kNoise);
    double loss = first_loss;
    for (size_t index = 0; index < values.size(); ++index) {
      const double from = values[index];
      const double spread = unknowns_[index].spread;
      for (const double move : {-from, -spread, spread, -3 * spread, 3 * spread}) {
        Vector moved = values;
        moved[index] = Clamped(index, from + move);
        if (const double moved_loss = Loss(moved, kNoise); moved_loss < loss) {
          loss = moved_loss;
          values = std::move(moved);
        }
      }
    }
    return first_loss - loss > kInsignificantLoss;
  }

  [[nodiscard]] std::vector<Estimate> Uncertainties(const Vector& values) const {
    const Eigen::Index size = std::ssize(values);
    const Eigen::LDLT<Eigen::MatrixXd> curvature(Approximate(values, kNoise).curvature);
    std::vector<Estimate> estimates;
    for (Eigen::Index index = 0; index < size; ++index) {
      const Eigen::VectorXd unit = Eigen::VectorXd::Unit(size, index);
      const double variance = Eigen::VectorXd(curvature.solve(unit))[index];
      const double without_data =
          1 / (prior_weight_ * CauchyWeight(values[index], unknowns_[index].spread));
      estimates.push_back(
          {.determined = variance < std::min(Square(kDeterminedShare) * without_data,
                                             Square(kMostStandardError)),
           .standard_error = std::sqrt(variance)});
    }
    return estimates;
  }

  // Fixes an unknown at zero, unless the fit needs it elsewhere. That happens where it only has to
  // be large enough for an algorithm to lose.
  bool FixAtZero(size_t index, Vector& values) {
    Vector zeroed = values;
    zeroed[index] = 0;
    if (Loss(zeroed, kNoise) > Loss(values, kNoise) + kInsignificantLoss) return false;
    values = std::move(zeroed);
    unknowns_[index].least = unknowns_[index].most = 0;
    return true;
  }

  std::vector<Unknown> unknowns_;
  const Residuals& residuals_;
  double prior_weight_;
  std::span<const double> weights_;
};

// With few points, the prior dominates. If the fit misses half of them, they are not outliers.
bool PriorDominates(std::span<const Estimate> estimates, const Residuals& residuals) {
  Vector values(estimates.size());
  std::ranges::transform(estimates, values.begin(), &Estimate::value);
  const Vector left = residuals(values);
  const auto missed =
      std::ranges::count_if(left, [](double residual) { return std::abs(residual) > kNoise; });
  return left.size() < estimates.size() && 2 * missed >= std::ssize(left);
}

}  // namespace

std::vector<Estimate> RobustFit(std::span<const Unknown> unknowns, const Residuals& residuals) {
  std::vector<Estimate> estimates;
  for (const double prior_weight : {kPriorWeight, kPriorWeight / 4, kPriorWeight / 16}) {
    estimates = Fit(unknowns, residuals, prior_weight).Run();
    if (!PriorDominates(estimates, residuals)) break;
  }
  return estimates;
}

std::vector<double> LocalFit(std::span<const Unknown> unknowns, const Residuals& residuals,
                             std::span<const double> weights) {
  constexpr double kLocalPriorWeight = 3;
  return Fit(unknowns, residuals, kLocalPriorWeight, weights).RunLocally();
}

double LossOf(std::span<const double> residuals) {
  double loss = 0;
  for (const double residual : residuals) loss += Cauchy(residual, kNoise);
  return loss;
}

}  // namespace commreplay
