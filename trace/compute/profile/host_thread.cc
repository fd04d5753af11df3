#include "trace/compute/profile/host_thread.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace commreplay {

HostThread::HostThread(std::vector<int64_t> cuts_ns, std::span<const HostWait> waits,
                       const Describe& describe, RecordedWork& work) {
  std::vector<std::pair<int64_t, int64_t>> pauses;
  for (const HostWait& wait : waits) {
    cuts_ns.push_back(wait.from_ns);
    if (wait.until_ns > wait.from_ns) pauses.emplace_back(wait.from_ns, wait.until_ns);
  }
  std::ranges::sort(cuts_ns);
  std::ranges::sort(pauses);

  int64_t now_ns = cuts_ns.front();
  const auto run_until = [&](int64_t end_ns) {
    Activity activity = describe(now_ns, end_ns);
    activity.duration_ns = end_ns - now_ns;
    const Node node = work.Add(activity, now_ns, end_ns);
    if (!links_.empty()) work.Order(links_.back().node, node, kCertain);
    links_.push_back({std::exchange(now_ns, end_ns), end_ns, node});
  };
  // Empty activities at both ends, and after each wait, leave every cut one on either side.
  run_until(now_ns);
  auto pause = pauses.begin();
  for (const int64_t cut_ns : cuts_ns) {
    if (cut_ns > now_ns) run_until(cut_ns);
    for (; pause != pauses.end() && pause->first <= now_ns; ++pause) {
      now_ns = std::max(now_ns, pause->second);
      run_until(now_ns);
    }
  }
  run_until(now_ns);
}

HostThread::Node HostThread::EndingBy(int64_t time_ns) const {
  const auto after = std::ranges::upper_bound(links_, time_ns, {}, &Link::end_ns);
  return (after == links_.begin() ? after : std::prev(after))->node;
}

HostThread::Node HostThread::StartingFrom(int64_t time_ns) const {
  const auto next = std::ranges::lower_bound(links_, time_ns, {}, &Link::start_ns);
  return (next == links_.end() ? std::prev(next) : next)->node;
}

}  // namespace commreplay
