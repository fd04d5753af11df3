#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace commreplay {

namespace results {
class Distribution;
}

// All of these need at least one sample.

// From 0 to 100, with linear interpolation as in NumPy. Takes linear time, and reorders `samples`.
double Percentile(std::span<double> samples, double percent);
double Median(std::vector<double> samples);
double Mean(std::span<const double> samples);

// Divides by n - 1; zero for a single sample.
double SampleStandardDeviation(std::span<const double> samples);

// Of samples pooled from so many passes, which it reorders.
results::Distribution DistributionOf(std::span<double> samples, int passes = 1);

struct RepeatedSample {
  double value = 0;
  int64_t count = 0;
};
results::Distribution DistributionOf(std::vector<RepeatedSample> samples);

// Samples of which each may stand for many, as those of a folded run do.
class CountedSamples {
 public:
  void Add(double value, int64_t count);
  void Append(const CountedSamples& other);

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  // Those that stand only for themselves, in the order in which they came, until Distribution.
  [[nodiscard]] std::span<double> single() { return single_; }

  results::Distribution Distribution(int passes);

 private:
  std::vector<double> single_;
  std::vector<RepeatedSample> repeated_;
  int64_t size_ = 0;
};

}  // namespace commreplay
