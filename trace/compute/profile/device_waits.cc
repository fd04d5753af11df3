// The host waits for a GPU in a synchronisation, in a blocking copy, and in a launch that finds the
// queue full. Only what is left of such a call once the GPU has finished is the host's own work.

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "trace/base/text.h"
#include "trace/compute/profile/streams.h"

namespace commreplay {
namespace {

using Kind = RuntimeCall::Kind;

// How far the GPU's stamps may be behind the host's.
constexpr int64_t kClockErrorNs = 50'000;
// No copy takes this long to queue, and no thread to wake.
constexpr int64_t kLongCallNs = 100'000;
// A queue holds about a thousand commands, and a launch can take several.
constexpr int64_t kDeepQueue = 256;

class DeviceWaitFinder {
 public:
  DeviceWaitFinder(const ProfileWork& work, const Streams& streams)
      : work_(work),
        streams_(streams),
        by_end_(streams.by_issue().begin(), streams.by_issue().end()),
        launched_(work.runtime_calls.size()) {
    std::ranges::stable_sort(by_end_, {}, [&](int32_t index) { return EndNs(index); });
    std::map<Kind, std::vector<int64_t>> lengths_ns;
    for (const int32_t index : streams.by_issue()) {
      const Maybe<int32_t> launch = work.device[index].launch;
      if (!launch) continue;
      const RuntimeCall& call = work.runtime_calls[*launch];
      by_thread_[call.extent.thread].push_back(index);
      if (!launched_[*launch]) lengths_ns[call.kind].push_back(call.extent.end - call.extent.start);
      launched_[*launch] = index;
    }
    // With a full queue most launches are slow.
    for (auto& [kind, lengths] : lengths_ns) {
      const auto quick = lengths.begin() + std::ssize(lengths) / 10;
      std::ranges::nth_element(lengths, quick);
      quick_launch_ns_[kind] = *quick;
    }
    for (const StatedWait& wait : work.stated_waits) {
      if (!wait.stream) stated_[wait.made_ns] = &wait;
    }
  }

  // It awaits nothing if the call is no wait.
  HostWait WaitIn(int32_t index) {
    const RuntimeCall& call = work_.runtime_calls[index];
    const Extent& extent = call.extent;
    HostWait wait{extent.start, extent.start};
    const auto await = [&](Maybe<int32_t> activity) {
      if (!activity || EndNs(*activity) > extent.end + kClockErrorNs) return;
      wait.awaited.push_back(*activity);
      wait.until_ns = std::clamp(EndNs(*activity), wait.until_ns, extent.end);
    };
    const auto stated = stated_.find(extent.start);
    if (call.kind == Kind::kDeviceSync) {
      for (const auto& [stream, activities] : streams_.by_stream()) {
        await(streams_.LastIssuedBefore(activities, extent.start));
      }
    } else if (call.kind >= Kind::kStreamSync && stated != stated_.end()) {
      await(streams_.LastIssuedBefore(streams_.On(stated->second->awaited_stream),
                                      stated->second->awaited_until_ns));
    } else if (call.kind == Kind::kStreamSync) {
      await(streams_.LastIssuedBefore(by_thread_[extent.thread], extent.start));
    } else if (call.kind == Kind::kBlockingCopy) {
      await(launched_[index]);
    }
    const bool is_explained = !wait.awaited.empty() && extent.end - wait.until_ns < kLongCallNs;
    if (!is_explained && MayBlock(index)) await(LastEndedIn(extent));
    return wait;
  }

  // After launching notify_dispatch, DeepEP spins until that kernel has told it how many tokens
  // will arrive. No runtime call shows this wait, which lasts until the thread's next one.
  [[nodiscard]] HostWait SpinBetween(int32_t index, const Extent& next) const {
    const Maybe<int32_t> kernel = launched_[index];
    if (!kernel || !Contains(work_.names[work_.device[*kernel].name], "notify_dispatch")) return {};
    const int64_t from_ns = work_.runtime_calls[index].extent.end;
    if (next.start < std::max(from_ns, work_.device[*kernel].start_ns)) return {};
    return {from_ns, std::clamp(EndNs(*kernel), from_ns, next.start), {*kernel}};
  }

 private:
  [[nodiscard]] int64_t EndNs(int32_t activity) const { return work_.device[activity].end_ns; }

  [[nodiscard]] std::span<const int32_t> EndedBy(int64_t time_ns) const {
    return {by_end_.begin(), std::ranges::upper_bound(by_end_, time_ns, {},
                                                      [&](int32_t index) { return EndNs(index); })};
  }

  bool MayBlock(int32_t index) {
    const auto& [kind, extent, correlation] = work_.runtime_calls[index];
    const int64_t length_ns = extent.end - extent.start;
    if (kind >= Kind::kStreamSync || kind == Kind::kBlockingCopy) return true;
    if (kind == Kind::kCopy && length_ns > kLongCallNs) return true;
    if (!launched_[index] || length_ns <= 3 * quick_launch_ns_[kind]) return false;
    const int64_t issued =
        std::ssize(by_end_) - std::ssize(streams_.IssuedFrom(streams_.by_issue(), extent.start));
    return issued - std::ssize(EndedBy(extent.start)) >= kDeepQueue;
  }

  // Of what had been issued by the start of the call.
  [[nodiscard]] Maybe<int32_t> LastEndedIn(const Extent& call) const {
    const std::span<const int32_t> ended = EndedBy(call.end + kStampErrorNs);
    for (auto last = ended.rbegin(); last != ended.rend() && EndNs(*last) > call.start; ++last) {
      if (streams_.IssuedNs(*last) <= call.start) return *last;
    }
    return {};
  }

  const ProfileWork& work_;
  const Streams& streams_;
  std::vector<int32_t> by_end_;
  std::vector<Maybe<int32_t>> launched_;  // By runtime call: its last activity.
  std::map<int64_t, std::vector<int32_t>> by_thread_;
  std::map<Kind, int64_t> quick_launch_ns_;
  std::map<int64_t, const StatedWait*> stated_;
};

}  // namespace

std::vector<HostWait> FindDeviceWaits(const ProfileWork& work, const Streams& streams,
                                      const std::set<int64_t>& threads) {
  DeviceWaitFinder finder(work, streams);
  std::vector<HostWait> waits;
  const auto keep = [&](HostWait wait) {
    if (!wait.awaited.empty()) waits.push_back(std::move(wait));
  };
  std::vector<int32_t> by_start(work.runtime_calls.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::stable_sort(by_start, {},
                           [&](int32_t index) { return work.runtime_calls[index].extent.start; });
  std::map<int64_t, int32_t> latest_by_thread;
  for (const int32_t index : by_start) {
    const Extent& extent = work.runtime_calls[index].extent;
    if (!threads.contains(extent.thread)) continue;
    const auto [latest, is_first] = latest_by_thread.try_emplace(extent.thread, index);
    if (!is_first) keep(finder.SpinBetween(std::exchange(latest->second, index), extent));
    keep(finder.WaitIn(index));
  }
  return waits;
}

}  // namespace commreplay
