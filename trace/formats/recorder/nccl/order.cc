#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "trace/formats/recorder/nccl/gpu.h"

namespace commreplay {
namespace {

using CallSpan = std::span<PluginCall>;

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// A call runs after the earlier launches on its communicator, and after those on its stream. A
// replay's stream is that of its capture, so it says nothing of the issued calls on that stream.
using Queue = std::array<int32_t, 3>;

std::array<Queue, 2> QueuesOf(const PluginCall& own, bool replays_apart) {
  const Queue communicator = {0, own.call.group_slot, replays_apart && own.is_replay ? 1 : 0};
  if (!own.call.stream) return {communicator, communicator};
  return {communicator, {1, *own.call.stream, own.is_replay ? 1 : 0}};
}

Maybe<int64_t> StartNs(CallSpan launch) {
  Maybe<int64_t> first_ns;
  for (const PluginCall& own : launch) {
    if (own.time.start_ns) first_ns = std::min(*own.time.start_ns, first_ns.value_or(kNever));
  }
  return first_ns;
}

Maybe<int64_t> EndNs(CallSpan launch) {
  Maybe<int64_t> last_ns;
  for (const PluginCall& own : launch) {
    if (own.time.duration_ns) {
      last_ns = std::max(*own.time.start_ns + *own.time.duration_ns, last_ns.value_or(0));
    } else if (own.expects_stamps) {
      return {};
    }
  }
  return last_ns;
}

struct Turn {
  CallSpan launch;
  int64_t at_ns = 0;
  bool is_timed = false;
};

// Moves each untimed launch by `bound` as far as its queues' launches before it in `turns` demand.
void KeepQueuesInOrder(auto first, auto last, const auto& bound) {
  std::map<Queue, int64_t> latest_ns;
  for (auto turn = first; turn != last; ++turn) {
    for (const PluginCall& own : turn->is_timed ? CallSpan() : turn->launch) {
      for (const Queue& queue : QueuesOf(own, /*replays_apart=*/true)) {
        if (latest_ns.contains(queue)) turn->at_ns = bound(turn->at_ns, latest_ns[queue]);
      }
    }
    for (const PluginCall& own : turn->launch) {
      for (const Queue& queue : QueuesOf(own, /*replays_apart=*/true))
        latest_ns[queue] = turn->at_ns;
    }
  }
}

}  // namespace

std::vector<CallSpan> SplitIntoLaunches(CallSpan calls) {
  std::vector<CallSpan> launches;
  for (size_t first = 0, end = 0; first < calls.size(); first = end) {
    while (end < calls.size() && calls[end].launch_ns == calls[first].launch_ns) ++end;
    launches.push_back(calls.subspan(first, end - first));
  }
  return launches;
}

// An untimed launch among replays goes as late as it can, which is the same place on all ranks.
void PlaceReplays(std::vector<PluginCall>& calls) {
  std::set<int32_t> replayed_slots;
  for (const PluginCall& own : calls) {
    if (own.is_replay) replayed_slots.insert(own.call.group_slot);
  }
  if (replayed_slots.empty()) return;
  std::vector<Turn> turns;
  for (const CallSpan launch : SplitIntoLaunches(calls)) {
    const bool is_among_replays = std::ranges::any_of(launch, [&](const PluginCall& own) {
      return replayed_slots.contains(own.call.group_slot);
    });
    const Maybe<int64_t> start_ns = StartNs(launch);
    turns.push_back({launch, start_ns.value_or(is_among_replays ? kNever : launch[0].launch_ns),
                     start_ns.has_value()});
  }
  KeepQueuesInOrder(turns.rbegin(), turns.rend(), std::ranges::min);
  KeepQueuesInOrder(turns.begin(), turns.end(), std::ranges::max);
  std::ranges::stable_sort(
      turns, {}, [](const Turn& turn) { return std::pair(turn.at_ns, !turn.launch[0].is_replay); });
  std::vector<PluginCall> placed;
  placed.reserve(calls.size());
  for (const Turn& turn : turns)
    placed.insert(placed.end(), turn.launch.begin(), turn.launch.end());
  calls = std::move(placed);
}

// Such a call was not counted, so it shares the number of the collective after it.
void SettleSequences(CallSpan calls) {
  std::map<int32_t, int64_t> next_by_slot;
  for (const PluginCall& own : calls) {
    if (!own.sequence_is_settled) continue;
    int64_t& next = next_by_slot[own.call.group_slot];
    next = std::max(next, *own.call.sequence + (IsPointToPoint(own.call.op) ? 0 : 1));
  }
  for (auto own = calls.rbegin(); own != calls.rend(); ++own) {
    int64_t& next = next_by_slot[own->call.group_slot];
    if (!own->sequence_is_settled) own->call.sequence = next;
    next = std::min(next, *own->call.sequence);
  }
}

void FindUnfinished(CallSpan calls) {
  const std::vector<CallSpan> launches = SplitIntoLaunches(calls);
  const auto is_in = [](const std::set<Queue>& queues, const PluginCall& own) {
    return std::ranges::any_of(QueuesOf(own, /*replays_apart=*/false),
                               [&](const Queue& queue) { return queues.contains(queue); });
  };
  const auto add = [](std::set<Queue>& queues, const PluginCall& own) {
    for (const Queue& queue : QueuesOf(own, /*replays_apart=*/false)) queues.insert(queue);
  };
  // A call has ended, whatever its stamps, if a later launch in its queue has started.
  std::set<Queue> moved_on;
  for (auto launch = launches.rbegin(); launch != launches.rend(); ++launch) {
    for (PluginCall& own : *launch) own.is_unfinished = own.end_stamp == 0 && !is_in(moved_on, own);
    for (const PluginCall& own : *launch) {
      if (own.start_stamp != 0) add(moved_on, own);
    }
  }
  // One that gets no stamps has too, unless its launch or one before it is stuck.
  std::set<Queue> stuck;
  for (const CallSpan launch : launches) {
    for (PluginCall& own : launch) {
      own.is_unfinished &= own.expects_stamps || !own.has_returned || is_in(stuck, own);
    }
    for (const PluginCall& own : launch) {
      if (own.is_unfinished) add(stuck, own);
    }
  }
}

int64_t InferWaitsFromTimes(CallSpan calls) {
  struct Resumption {
    int64_t earliest_ns = 0;  // Of the starts of this launch and all later ones.
    int64_t first_call = 0;
  };
  std::vector<Resumption> later = {{kNever, std::ssize(calls)}};  // From the last launch back.
  int64_t inferred = 0;
  const std::vector<CallSpan> launches = SplitIntoLaunches(calls);
  for (auto launch = launches.rbegin(); launch != launches.rend(); ++launch) {
    if (const Maybe<int64_t> end_ns = EndNs(*launch)) {
      const auto too_early = std::ranges::partition_point(
          later, [&](const Resumption& at) { return at.earliest_ns >= *end_ns; });
      for (PluginCall& own : *launch) {
        own.call.wait_after =
            static_cast<int32_t>(too_early[-1].first_call - (&own - calls.data()) - 1);
      }
      inferred += std::ssize(*launch);
    }
    if (const Maybe<int64_t> start_ns = StartNs(*launch)) {
      later.push_back(
          {std::min(*start_ns, later.back().earliest_ns), launch->data() - calls.data()});
    }
  }
  return inferred;
}

}  // namespace commreplay
