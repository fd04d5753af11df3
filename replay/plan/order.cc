#include "replay/plan/order.h"

#include <algorithm>
#include <map>

namespace commreplay {
namespace {

int32_t CountStreams(std::span<const Launch> launches) {
  int32_t streams = 1;
  for (const Launch& launch : launches) streams = std::max(streams, launch.stream + 1);
  return streams;
}

// Whether the end of `later`, which the rank has just waited for, proves the end of `earlier`.
bool Implies(std::span<const Launch> launches, int32_t later, int32_t earlier) {
  return launches[earlier].awaited_before <= later ||
         (launches[earlier].stream == launches[later].stream && earlier < later);
}

}  // namespace

void MakeSerial(std::span<Launch> launches) {
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    launches[index].stream = 0;
    launches[index].awaited_before = index + 1;
  }
}

BusyPeriods FindBusyPeriods(std::span<const Launch> launches) {
  BusyPeriods busy;
  std::vector<Maybe<int32_t>> latest(CountStreams(launches));
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    Maybe<int32_t>& period = latest[launches[index].stream];
    if (!period || busy.periods[*period].end_launch <= index) {
      period = static_cast<int32_t>(busy.periods.size());
      busy.periods.push_back({.first_launch = index});
    }
    busy.periods[*period].end_launch = launches[index].awaited_before;
    busy.of_launch.push_back(*period);
  }
  BusyPeriod* longest = nullptr;  // Of those before, the one that ends last.
  for (BusyPeriod& period : busy.periods) {
    if (longest != nullptr && longest->end_launch > period.first_launch) {
      longest->alone = period.alone = false;
    }
    if (longest == nullptr || period.end_launch > longest->end_launch) longest = &period;
  }
  return busy;
}

void SetLaunches(std::span<const Launch> launches, RankPlan& plan) {
  plan.streams = CountStreams(launches);
  std::multimap<int32_t, int32_t> unawaited;  // Launches, by the one before which they are awaited.
  std::vector<int32_t> awaited;               // Those that no other awaited launch implies.
  std::vector<int32_t> previous_on_stream(plan.streams, -1);
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    while (!unawaited.empty() && unawaited.begin()->first == index) {
      const int32_t ended = unawaited.extract(unawaited.begin()).mapped();
      std::erase_if(awaited, [&](int32_t other) { return Implies(launches, ended, other); });
      awaited.push_back(ended);
    }
    const Launch& launch = launches[index];
    const auto first_wait = static_cast<int32_t>(plan.waits.size());
    for (const int32_t other : awaited) {
      const bool is_news = launches[other].awaited_before > previous_on_stream[launch.stream];
      if (is_news && launches[other].stream != launch.stream) plan.waits.push_back(other);
    }
    plan.launches.push_back({launch, first_wait, static_cast<int32_t>(plan.waits.size())});
    previous_on_stream[launch.stream] = index;
    unawaited.emplace(launch.awaited_before, index);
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
