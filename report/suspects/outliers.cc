#include "report/suspects/outliers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>

#include "report/compare/significance.h"
#include "report/statistics.h"

namespace commreplay {
namespace {

// The logarithms of the times that count as healthy.
class HealthyTimes {
 public:
  // `least_deviation` is what repeats of one observation show.
  explicit HealthyTimes(double least_deviation) : least_deviation_(least_deviation) {}

  void Add(double value) {
    const double before = value - mean_;
    mean_ += before / ++count_;
    squares_ += before * (value - mean_);
  }

  [[nodiscard]] double mean() const { return mean_; }

  // By how much another healthy one exceeds the mean with probability `tail`.
  [[nodiscard]] double Margin(double tail) const {
    const Noise noise = WithPrior({squares_, count_ - 1}, Prior().drift);
    const double deviation = std::max(std::sqrt(noise.variance), least_deviation_);
    return StudentQuantile(noise.degrees, tail) * deviation * std::sqrt(1 + 1 / count_);
  }

 private:
  double least_deviation_;
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

// Takes the fastest `sure` for healthy, and then each next one until it stands out. A median and
// its deviation would fail among four hosts, where one bad host slows half of the pairs.
HealthyTimes FindHealthy(std::vector<double> logs, size_t sure, double least_margin, double noise) {
  constexpr double kTailToJoin = 0.001;
  constexpr double kOddlyFast = 1.5;
  std::ranges::sort(logs);
  HealthyTimes healthy(noise);
  for (size_t index = 0; index < logs.size(); ++index) {
    // Such a time would widen the noise enough to hide a slow one.
    if (logs[index] < logs[sure / 2] - std::log(kOddlyFast)) continue;
    const double excess = logs[index] - healthy.mean();
    if (index >= sure && excess > least_margin && excess > healthy.Margin(kTailToJoin)) break;
    healthy.Add(logs[index]);
  }
  return healthy;
}

// Those without a host whose every time is well over the typical host's best.
size_t CountWithoutSlowHosts(std::span<const Observation> observations,
                             std::span<const size_t> peers) {
  constexpr double kWellOver = 1.25;
  std::map<std::string_view, double> best_us;
  for (const size_t index : peers) {
    for (const UsedPart& part : observations[index].parts) {
      double& best = best_us.try_emplace(part.host, INFINITY).first->second;
      best = std::min(best, observations[index].time_us);
    }
  }
  if (best_us.empty()) return peers.size();
  std::vector<double> bests;
  bests.reserve(best_us.size());
  for (const auto& [host, best] : best_us) bests.push_back(best);
  std::ranges::sort(bests);
  const double limit_us = kWellOver * bests[(bests.size() - 1) / 2];
  return std::ranges::count_if(peers, [&](size_t index) {
    return std::ranges::all_of(observations[index].parts, [&](const UsedPart& part) {
      return best_us[part.host] <= limit_us;
    });
  });
}

// Half of them, or fewer if one bad host could slow more, or several evidently do.
size_t CountSurelyHealthy(std::span<const Observation> observations,
                          std::span<const size_t> peers) {
  std::map<std::string_view, size_t> uses;
  for (const size_t index : peers) {
    std::set<std::string_view> hosts;
    for (const UsedPart& part : observations[index].parts) hosts.insert(part.host);
    for (const std::string_view host : hosts) ++uses[host];
  }
  size_t sure = std::min((peers.size() + 1) / 2, CountWithoutSlowHosts(observations, peers));
  for (const auto& [host, count] : uses) {
    if (count < peers.size()) sure = std::min(sure, peers.size() - count);
  }
  return sure;
}

Standing StandingAt(double excess, double margin) {
  Standing standing{Standing::kNormal, std::exp(excess), std::exp(margin)};
  if (excess > margin / 2) standing.state = excess > margin ? Standing::kSlow : Standing::kUnclear;
  return standing;
}

void HoldAgainstExpected(const Observation& observation, const SuspectCriteria& criteria,
                         bool has_peers, Standing& standing) {
  const double expected_us = observation.expected_us.value_or(0);
  if (expected_us <= 0) return;
  const double slowdown = observation.time_us / expected_us;
  const double slow_from =
      std::max(criteria.least_over_expected,
               criteria.least_slowdown * observation.most_expected_us.value_or(0) / expected_us);
  if (slowdown > slow_from) {
    standing = {Standing::kSlow, slowdown, slow_from, /*needs_no_peers=*/true};
  } else if (!has_peers) {
    standing = {Standing::kNormal, slowdown, slow_from};
  }
}

}  // namespace

std::vector<Standing> StandingsOf(std::span<const Observation> observations,
                                  const SuspectCriteria& criteria) {
  std::map<std::string_view, std::vector<size_t>> by_kind;
  for (size_t index = 0; index < observations.size(); ++index) {
    if (observations[index].time_us > 0) by_kind[observations[index].kind].push_back(index);
  }
  const double least_margin = std::log(criteria.least_slowdown);
  std::vector<Standing> standings(observations.size());
  for (const auto& [kind, peers] : by_kind) {
    std::vector<double> logs;
    std::vector<double> noises;
    for (const size_t index : peers) {
      logs.push_back(std::log(observations[index].time_us));
      noises.push_back(observations[index].noise);
    }
    const HealthyTimes healthy =
        FindHealthy(logs, CountSurelyHealthy(observations, peers), least_margin, Median(noises));
    const double tail = criteria.false_alarm_rate / static_cast<double>(observations.size());
    const double margin = std::max(least_margin, healthy.Margin(tail));
    for (const size_t index : peers) {
      const Observation& observation = observations[index];
      standings[index] = StandingAt(std::log(observation.time_us) - healthy.mean(), margin);
      HoldAgainstExpected(observation, criteria, peers.size() > 1, standings[index]);
    }
  }
  return standings;
}

}  // namespace commreplay
