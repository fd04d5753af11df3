#include "trace/compute/profile/streams.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace commreplay {

Streams::Streams(const ProfileWork& work)
    : issued_ns_(work.device.size()), by_issue_(work.device.size()) {
  std::iota(by_issue_.begin(), by_issue_.end(), 0);
  std::ranges::stable_sort(by_issue_, {},
                           [&](int32_t index) { return work.device[index].start_ns; });
  const bool has_launches = std::ranges::any_of(
      work.device, [](const DeviceActivity& activity) { return activity.launch.has_value(); });
  for (const int32_t index : by_issue_) {
    const DeviceActivity& activity = work.device[index];
    std::vector<int32_t>& stream = by_stream_[activity.stream];
    int64_t issued_ns = has_launches ? std::numeric_limits<int64_t>::min() + 1 : activity.start_ns;
    if (activity.launch) issued_ns = work.runtime_calls[*activity.launch].extent.start;
    issued_ns_[index] = stream.empty() ? issued_ns : std::max(issued_ns, issued_ns_[stream.back()]);
    stream.push_back(index);
  }
  std::ranges::stable_sort(by_issue_, {}, [&](int32_t index) { return issued_ns_[index]; });
}

std::span<const int32_t> Streams::On(Maybe<int32_t> stream) const {
  const auto found = stream ? by_stream_.find(*stream) : by_stream_.end();
  return found == by_stream_.end() ? std::span<const int32_t>() : found->second;
}

std::span<const int32_t> Streams::IssuedFrom(std::span<const int32_t> activities,
                                             int64_t time_ns) const {
  return {std::ranges::lower_bound(activities, time_ns, {},
                                   [&](int32_t index) { return issued_ns_[index]; }),
          activities.end()};
}

Maybe<int32_t> Streams::LastIssuedBefore(std::span<const int32_t> activities,
                                         int64_t time_ns) const {
  const size_t before = activities.size() - IssuedFrom(activities, time_ns).size();
  return before == 0 ? Maybe<int32_t>() : activities[before - 1];
}

}  // namespace commreplay
