#include "trace/compute/intervals.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace commreplay {
namespace {

bool StartsEarlier(const ActivityTime& a, const ActivityTime& b) { return a.start_ns < b.start_ns; }

}  // namespace

Intervals::Intervals(std::vector<ActivityTime> times) {
  if (!std::is_sorted(times.begin(), times.end(), StartsEarlier)) {
    std::sort(times.begin(), times.end(), StartsEarlier);
  }
  for (const ActivityTime& time : times) {
    if (time.end_ns <= time.start_ns) continue;
    if (!merged_.empty() && time.start_ns <= merged_.back().end_ns) {
      merged_.back().end_ns = std::max(merged_.back().end_ns, time.end_ns);
    } else {
      merged_.push_back(time);
    }
  }
  sums_ns_.reserve(merged_.size());
  int64_t sum_ns = 0;
  for (const ActivityTime& time : merged_) {
    sum_ns += time.end_ns - time.start_ns;
    sums_ns_.push_back(sum_ns);
  }
}

Intervals Intervals::UnitedWith(const Intervals& other) const {
  std::vector<ActivityTime> both;
  both.reserve(merged_.size() + other.merged_.size());
  std::merge(merged_.begin(), merged_.end(), other.merged_.begin(), other.merged_.end(),
             std::back_inserter(both), StartsEarlier);
  return Intervals(std::move(both));
}

int64_t Intervals::WithinNs(ActivityTime window) const {
  return window.end_ns > window.start_ns ? BeforeNs(window.end_ns) - BeforeNs(window.start_ns) : 0;
}

int64_t Intervals::BeforeNs(int64_t time_ns) const {
  const auto started =
      std::lower_bound(merged_.begin(), merged_.end(), ActivityTime{time_ns}, StartsEarlier) -
      merged_.begin();
  if (started == 0) return 0;
  return sums_ns_[started - 1] - std::max<int64_t>(0, merged_[started - 1].end_ns - time_ns);
}

}  // namespace commreplay
