#pragma once

#include <functional>
#include <span>
#include <vector>

namespace commreplay {

// A number to be found. It is expected near zero, and stays there unless the data say otherwise.
struct Unknown {
  double spread = 1;  // How far from zero is usual.
  double least = 0;
  double most = 0;
};

struct Estimate {
  double value = 0;
  // If not, the data say next to nothing about it, and the value is exactly zero.
  bool determined = false;
  double standard_error = 0;
};

// The logarithms of predicted over measured, for these values of the unknowns.
using Residuals = std::function<std::vector<double>(std::span<const double>)>;

// Minimises a Cauchy loss of the residuals, which gives outliers little weight, plus a prior on the
// unknowns, which prefers one large change to many small ones. Deterministic.
std::vector<Estimate> RobustFit(std::span<const Unknown> unknowns, const Residuals& residuals);

// The same loss, but only the way down from zero, for values that start near their place. It is far
// quicker. `weights` are the residuals', or empty.
std::vector<double> LocalFit(std::span<const Unknown> unknowns, const Residuals& residuals,
                             std::span<const double> weights = {});

// The residuals' part of that loss.
double LossOf(std::span<const double> residuals);

}  // namespace commreplay
