#include "report/suspects/outliers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>

#include "report/compare/significance.h"

namespace commreplay {
namespace {

// The logarithms of the times that count as healthy.
class HealthyTimes {
 public:
  void Add(double value) {
    const double before = value - mean_;
    mean_ += before / ++count_;
    squares_ += before * (value - mean_);
  }

  [[nodiscard]] double mean() const { return mean_; }

  // By how much another healthy one exceeds the mean with probability `tail`.
  [[nodiscard]] double Margin(double tail) const {
    const Noise noise = WithPrior({squares_, count_ - 1}, Prior().drift);
    return StudentQuantile(noise.degrees, tail) * std::sqrt(noise.variance * (1 + 1 / count_));
  }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

// Takes the fastest `sure` for healthy, and then each next one until it stands out. A median and
// its deviation would fail among four hosts, where one bad host slows half of the pairs.
HealthyTimes FindHealthy(std::vector<double> logs, size_t sure, double least_margin) {
  constexpr double kTailToJoin = 0.001;
  constexpr double kOddlyFast = 1.5;
  std::ranges::sort(logs);
  HealthyTimes healthy;
  for (size_t index = 0; index < logs.size(); ++index) {
    // Such a time would widen the noise enough to hide a slow one.
    if (logs[index] < logs[sure / 2] - std::log(kOddlyFast)) continue;
    const double excess = logs[index] - healthy.mean();
    if (index >= sure && excess > least_margin && excess > healthy.Margin(kTailToJoin)) break;
    healthy.Add(logs[index]);
  }
  return healthy;
}

// Half of them, or fewer if one bad host could slow more.
size_t CountSurelyHealthy(std::span<const Observation> observations,
                          std::span<const size_t> peers) {
  std::map<std::string_view, size_t> uses;
  for (const size_t index : peers) {
    std::set<std::string_view> hosts;
    for (const UsedPart& part : observations[index].parts) hosts.insert(part.host);
    for (const std::string_view host : hosts) ++uses[host];
  }
  size_t sure = (peers.size() + 1) / 2;
  for (const auto& [host, count] : uses) {
    if (count < peers.size()) sure = std::min(sure, peers.size() - count);
  }
  return sure;
}

Standing StandingAt(double excess, double margin) {
  if (excess > margin) return {Standing::kSlow, std::exp(excess)};
  return {excess > margin / 2 ? Standing::kUnclear : Standing::kNormal, std::exp(excess)};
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
    logs.reserve(peers.size());
    for (const size_t index : peers) logs.push_back(std::log(observations[index].time_us));
    const HealthyTimes healthy =
        FindHealthy(logs, CountSurelyHealthy(observations, peers), least_margin);
    const double tail = criteria.false_alarm_rate / static_cast<double>(observations.size());
    const double margin = std::max(least_margin, healthy.Margin(tail));
    for (const size_t index : peers) {
      const Observation& observation = observations[index];
      standings[index] = StandingAt(std::log(observation.time_us) - healthy.mean(), margin);
      if (observation.expected_us.value_or(0) <= 0) continue;
      const double slowdown = observation.time_us / *observation.expected_us;
      if (slowdown > criteria.least_over_expected) {
        standings[index] = {Standing::kSlow, slowdown, /*is_over_expected=*/true};
      }
    }
  }
  return standings;
}

}  // namespace commreplay
