#include "replay/gpu_health.h"

#include <algorithm>
#include <string_view>

#include "replay/nccl/nvml.h"

namespace commreplay {
namespace {

constexpr double kSlowClockRatio = 0.95;
constexpr double kSlowThrottledShare = 0.05;

struct ThrottleReason {
  int64_t bit;
  std::string_view name;
  bool is_fault;
};

// NVML's other bits stand for an idle GPU, sync boost and clocks that the operator has set.
constexpr ThrottleReason kThrottleReasons[] = {
    {Nvml::kPowerCap, "power cap", false},
    {Nvml::kHardwareSlowdown, "hardware slowdown", true},
    {Nvml::kSoftwareHeat, "software thermal slowdown", true},
    {Nvml::kHardwareHeat, "hardware thermal slowdown", true},
    {Nvml::kPowerBrake, "power brake", true}};

Maybe<double> Median(std::span<const GpuSample> samples, Maybe<int32_t> GpuSample::*clock) {
  std::vector<double> values;
  for (const GpuSample& sample : samples) {
    if (sample.*clock) values.push_back(*(sample.*clock));
  }
  if (values.empty()) return {};
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void JudgeThrottling(std::span<const GpuSample> samples, GpuHealth& gpu) {
  int64_t throttling = 0;
  for (const ThrottleReason& reason : kThrottleReasons) throttling |= reason.bit;
  int64_t seen = 0;
  double known = 0;
  double throttled = 0;
  for (const GpuSample& sample : samples) {
    if (!sample.throttle_reasons) continue;
    ++known;
    if ((*sample.throttle_reasons & throttling) != 0) ++throttled;
    seen |= *sample.throttle_reasons;
  }
  if (known == 0) return;
  gpu.throttled_share = throttled / known;
  gpu.slow = throttled / known >= kSlowThrottledShare;
  for (const ThrottleReason& reason : kThrottleReasons) {
    if ((seen & reason.bit) == 0) continue;
    gpu.throttle_reasons.emplace_back(reason.name);
    gpu.slow |= reason.is_fault;
  }
}

}  // namespace

std::vector<GpuHealth> JudgeGpus(std::span<const std::vector<GpuSample>> samples_by_rank) {
  std::vector<GpuHealth> gpus;
  double fastest_mhz = 0;
  for (int32_t rank = 0; rank < std::ssize(samples_by_rank); ++rank) {
    const std::vector<GpuSample>& samples = samples_by_rank[rank];
    GpuHealth gpu{.rank = rank,
                  .median_sm_clock_mhz = Median(samples, &GpuSample::sm_clock_mhz),
                  .median_memory_clock_mhz = Median(samples, &GpuSample::memory_clock_mhz)};
    JudgeThrottling(samples, gpu);
    fastest_mhz = std::max(fastest_mhz, gpu.median_sm_clock_mhz.value_or(0));
    if (gpu.median_sm_clock_mhz || gpu.throttled_share) gpus.push_back(std::move(gpu));
  }
  for (GpuHealth& gpu : gpus) {
    gpu.slow |= gpu.median_sm_clock_mhz.value_or(fastest_mhz) < kSlowClockRatio * fastest_mhz;
  }
  return gpus;
}

}  // namespace commreplay
