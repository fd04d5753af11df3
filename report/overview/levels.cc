#include "report/overview/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "report/compare/significance.h"
#include "report/statistics.h"

namespace commreplay {
namespace {

constexpr double kFalseAlarmRate = 0.01;

// The runs from `begin` to before `end`.
struct Stretch {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }
};

std::vector<double> JumpsOf(std::span<const double> logs) {
  std::vector<double> jumps;
  for (size_t index = 1; index < logs.size(); ++index) {
    jumps.push_back(std::abs(logs[index] - logs[index - 1]));
  }
  return jumps;
}

// A deviation that is no noise. Few runs may look quiet by chance, and then the prior decides.
double LargestNoise(std::span<const double> logs) {
  constexpr double kMedianJumpInDeviations = 0.954;
  constexpr double kDeviations = 6;
  constexpr double kRunsToTrust = 20;
  const double by_prior =
      4 * Prior().drift * std::min(1.0, kRunsToTrust / static_cast<double>(logs.size()));
  return std::max({kDeviations * Median(JumpsOf(logs)) / kMedianJumpInDeviations, by_prior,
                   Criteria().threshold});
}

// The median of a run's neighbours follows a change that lasts, and no shorter one.
std::vector<size_t> RunsWithoutOneOffs(std::span<const double> logs, double largest_noise) {
  const size_t window = std::min(2 * kLeastRunsOfALevel - 1, logs.size());
  std::vector<size_t> kept;
  for (size_t index = 0; index < logs.size(); ++index) {
    const size_t first = std::min(index - std::min(index, window / 2), logs.size() - window);
    const std::span<const double> near = logs.subspan(first, window);
    if (std::abs(logs[index] - Median({near.begin(), near.end()})) <= largest_noise) {
      kept.push_back(index);
    }
  }
  return kept;
}

// From the jumps between neighbours, which a change of level hardly touches.
Noise NoiseOf(std::span<const double> logs, double largest_noise) {
  constexpr double kDegreesOfAJump = 2.0 / 3;  // Neighbouring jumps share a run.
  Scatter scatter;
  for (const double jump : JumpsOf(logs)) {
    if (jump > largest_noise) continue;
    scatter.squares += kDegreesOfAJump * jump * jump / 2;
    scatter.degrees += kDegreesOfAJump;
  }
  return WithPrior(scatter, Prior().drift);
}

class LevelFinder {
 public:
  LevelFinder(std::vector<double> logs, Noise noise)
      : logs_(std::move(logs)), sums_(logs_.size() + 1) {
    std::partial_sum(logs_.begin(), logs_.end(), sums_.begin() + 1);
    // In either direction, at any run.
    const double tail = kFalseAlarmRate / 2 / static_cast<double>(logs_.size());
    margin_ = StudentQuantile(noise.degrees, tail) * std::sqrt(noise.variance);
  }

  // Cuts at the clearest change, and then each part in the same way.
  [[nodiscard]] std::vector<Stretch> Cut() const {
    std::vector<Stretch> done;
    std::vector<Stretch> pending = {{0, logs_.size()}};
    while (!pending.empty()) {
      const Stretch whole = pending.back();
      pending.pop_back();
      size_t best = 0;
      double clearest = margin_;
      for (size_t cut = whole.begin + kLeastRunsOfALevel; cut + kLeastRunsOfALevel <= whole.end;
           ++cut) {
        if (const double clarity = Clarity({whole.begin, cut}, {cut, whole.end});
            clarity > clearest) {
          best = cut;
          clearest = clarity;
        }
      }
      if (best == 0) {
        done.push_back(whole);
      } else {
        pending.insert(pending.end(), {{best, whole.end}, {whole.begin, best}});
      }
    }
    return done;
  }

  // Takes back the cuts that are too small to matter, or that only stood in for a later one.
  void Join(std::vector<Stretch>& stretches) const {
    while (true) {
      size_t weakest = 0;
      double least_clarity = 0;
      for (size_t index = 1; index < stretches.size(); ++index) {
        const Stretch& before = stretches[index - 1];
        const Stretch& after = stretches[index];
        const double clarity = Clarity(before, after);
        const double change = std::abs(MedianOf(after) - MedianOf(before));
        if (clarity > margin_ && change > std::log1p(Criteria().threshold)) continue;
        if (weakest != 0 && clarity >= least_clarity) continue;
        weakest = index;
        least_clarity = clarity;
      }
      if (weakest == 0) return;
      stretches[weakest - 1].end = stretches[weakest].end;
      stretches.erase(stretches.begin() + static_cast<std::ptrdiff_t>(weakest));
    }
  }

  [[nodiscard]] double MedianOf(Stretch stretch) const {
    const auto logs = std::span(logs_).subspan(stretch.begin, stretch.size());
    return Median({logs.begin(), logs.end()});
  }

 private:
  // The difference of the means, scaled so that it scatters as one run does.
  [[nodiscard]] double Clarity(Stretch before, Stretch after) const {
    const auto count = [](Stretch of) { return static_cast<double>(of.size()); };
    const auto mean = [&](Stretch of) { return (sums_[of.end] - sums_[of.begin]) / count(of); };
    return std::abs(mean(after) - mean(before)) / std::sqrt(1 / count(before) + 1 / count(after));
  }

  std::vector<double> logs_;
  std::vector<double> sums_;  // Of the first so many.
  double margin_ = 0;
};

}  // namespace

std::vector<TimeLevel> FindLevels(std::span<const double> times_us) {
  if (times_us.size() < 2) return {};
  std::vector<double> logs;
  for (const double time_us : times_us) logs.push_back(std::log(time_us));
  const double largest_noise = LargestNoise(logs);
  const std::vector<size_t> kept = RunsWithoutOneOffs(logs, largest_noise);
  if (kept.empty()) return {};
  for (size_t index = 0; index < kept.size(); ++index) logs[index] = logs[kept[index]];
  logs.resize(kept.size());

  const LevelFinder finder(logs, NoiseOf(logs, largest_noise));
  std::vector<Stretch> stretches = finder.Cut();
  finder.Join(stretches);
  std::vector<TimeLevel> levels;
  for (const Stretch& stretch : stretches) {
    const auto runs = std::span(kept).subspan(stretch.begin, stretch.size());
    levels.push_back({{runs.begin(), runs.end()}, std::exp(finder.MedianOf(stretch))});
  }
  return levels;
}

}  // namespace commreplay
