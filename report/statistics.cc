#include "report/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "proto/result.pb.h"

namespace commreplay {
namespace {

// Where a percentile falls among sorted samples.
struct Position {
  int64_t below = 0;
  double fraction = 0;  // Of the way to the next sample.
};

Position PositionOf(double percent, int64_t count) {
  const double place = percent / 100 * static_cast<double>(count - 1);
  return {static_cast<int64_t>(place), place - std::floor(place)};
}

// The samples before `from` must be the smallest. Afterwards those before the position are.
double Select(std::span<double> samples, int64_t from, Position position) {
  const auto below = samples.begin() + position.below;
  std::nth_element(samples.begin() + from, below, samples.end());
  if (position.fraction == 0) return *below;
  return std::lerp(*below, *std::min_element(below + 1, samples.end()), position.fraction);
}

double SortedSampleAt(std::span<const RepeatedSample> samples, int64_t index) {
  for (const RepeatedSample& sample : samples) {
    if (index < sample.count) return sample.value;
    index -= sample.count;
  }
  return samples.back().value;
}

}  // namespace

double Percentile(std::span<double> samples, double percent) {
  return Select(samples, 0, PositionOf(percent, std::ssize(samples)));
}

double Median(std::vector<double> samples) { return Percentile(samples, 50); }

double Mean(std::span<const double> samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double SampleStandardDeviation(std::span<const double> samples) {
  if (samples.size() < 2) return 0;
  const double mean = Mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return std::sqrt(squares / static_cast<double>(samples.size() - 1));
}

results::Distribution DistributionOf(std::span<double> samples, int passes) {
  double sum = 0;
  double least = samples.front();
  double most = samples.front();
  for (const double sample : samples) {
    sum += sample;
    least = std::min(least, sample);
    most = std::max(most, sample);
  }
  int64_t settled = 0;
  const auto next_percentile = [&](double percent) {
    if (least == most) return least;
    const Position position = PositionOf(percent, std::ssize(samples));
    return Select(samples, std::exchange(settled, position.below), position);
  };
  results::Distribution distribution;
  distribution.set_total(sum / passes);
  distribution.set_min(least);
  distribution.set_max(most);
  // Rounding in the sum could put the mean of equal samples outside them.
  distribution.set_mean(std::clamp(sum / static_cast<double>(samples.size()), least, most));
  distribution.set_p50(next_percentile(50));
  distribution.set_p95(next_percentile(95));
  distribution.set_p99(next_percentile(99));
  return distribution;
}

results::Distribution DistributionOf(std::vector<RepeatedSample> samples) {
  std::sort(samples.begin(), samples.end(),
            [](const RepeatedSample& a, const RepeatedSample& b) { return a.value < b.value; });
  int64_t count = 0;
  double total = 0;
  for (const RepeatedSample& sample : samples) {
    count += sample.count;
    total += sample.value * static_cast<double>(sample.count);
  }
  const auto percentile = [&](double percent) {
    const Position position = PositionOf(percent, count);
    return std::lerp(SortedSampleAt(samples, position.below),
                     SortedSampleAt(samples, position.below + 1), position.fraction);
  };
  results::Distribution distribution;
  distribution.set_total(total);
  distribution.set_min(samples.front().value);
  distribution.set_max(samples.back().value);
  distribution.set_mean(
      std::clamp(total / static_cast<double>(count), samples.front().value, samples.back().value));
  distribution.set_p50(percentile(50));
  distribution.set_p95(percentile(95));
  distribution.set_p99(percentile(99));
  return distribution;
}

void CountedSamples::Add(double value, int64_t count) {
  size_ += count;
  if (count == 1) {
    single_.push_back(value);
  } else if (!repeated_.empty() && repeated_.back().value == value) {
    repeated_.back().count += count;
  } else {
    repeated_.push_back({value, count});
  }
}

void CountedSamples::Append(const CountedSamples& other) {
  single_.insert(single_.end(), other.single_.begin(), other.single_.end());
  repeated_.insert(repeated_.end(), other.repeated_.begin(), other.repeated_.end());
  size_ += other.size_;
}

results::Distribution CountedSamples::Distribution(int passes) {
  if (repeated_.empty()) return DistributionOf(single_, passes);
  std::vector<RepeatedSample> all = repeated_;
  for (const double value : single_) all.push_back({value, 1});
  results::Distribution distribution = DistributionOf(std::move(all));
  distribution.set_total(distribution.total() / passes);
  return distribution;
}

}  // namespace commreplay
