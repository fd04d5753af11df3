#include "replay/plan/order.h"

#include <set>
#include <span>
#include <utility>
#include <vector>

namespace commreplay {
namespace {

// The launches that the rank has waited for, without those whose end follows from another's.
class Awaited {
 public:
  Awaited(std::span<const Launch> launches, int32_t streams)
      : launches_(launches), latest_on_stream_(streams, kNobody) {}

  void Add(int32_t launch) {
    int32_t& latest = latest_on_stream_[launches_[launch].stream];
    if (latest > launch) return;
    if (latest != kNobody) entries_.erase(EntryOf(latest));
    latest = launch;
    // The rank had waited for these before it issued the launch.
    entries_.erase(entries_.begin(), entries_.lower_bound({launch + 1, 0}));
    entries_.insert(EntryOf(launch));
  }

  // Those of other streams that the rank has waited for since it issued `previous`.
  void AppendSince(int32_t previous, int32_t stream, std::vector<int32_t>& waits) const {
    for (auto entry = entries_.lower_bound({previous + 1, 0}); entry != entries_.end(); ++entry) {
      if (launches_[entry->second].stream != stream) waits.push_back(entry->second);
    }
  }

 private:
  [[nodiscard]] std::pair<int32_t, int32_t> EntryOf(int32_t launch) const {
    return {launches_[launch].awaited_before, launch};
  }

  std::span<const Launch> launches_;
  std::vector<int32_t> latest_on_stream_;
  std::set<std::pair<int32_t, int32_t>> entries_;
};

}  // namespace

void SetLaunches(const LaunchGraph& graph, RankPlan& plan) {
  plan.streams = CountStreams(graph.launches);
  plan.awaited = graph.awaited;
  Awaited awaited(graph.launches, plan.streams);
  for (int32_t index = 0; index < graph.size(); ++index) {
    const Launch& launch = graph.launches[index];
    const auto first_wait = static_cast<int32_t>(plan.waits.size());
    int32_t previous_on_stream = kNobody;
    for (const int32_t before : graph.predecessors[index]) {
      if (graph.launches[before].stream == launch.stream) {
        previous_on_stream = before;
      } else {
        plan.waits.push_back(before);
      }
    }
    for (const int32_t ended : graph.awaited[index]) awaited.Add(ended);
    awaited.AppendSince(previous_on_stream, launch.stream, plan.waits);
    plan.launches.push_back({launch, first_wait, static_cast<int32_t>(plan.waits.size())});
  }
}

void TimeOnlyBatches(int32_t calls_per_batch, RankPlan& plan) {
  const auto batch_of = [&](int32_t call) {
    return calls_per_batch > 0 ? call / calls_per_batch : 0;
  };
  std::vector<PlannedLaunch*> previous_on_stream(plan.streams);
  for (PlannedLaunch& launch : plan.launches) {
    PlannedLaunch*& previous = previous_on_stream[launch.stream];
    if (previous != nullptr && batch_of(previous->first_call) == batch_of(launch.end_call - 1)) {
      previous->times_end = launch.times_start = false;
    }
    previous = &launch;
  }
  if (plan.streams == 1) return;
  // A stream's last start in a batch can hold back the next batch on another; see LeaveOutQueueing.
  for (PlannedLaunch& launch : plan.launches) launch.times_start |= launch.times_end;
}

}  // namespace commreplay
