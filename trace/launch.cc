#include "trace/launch.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace commreplay {
namespace {

// The recorded stream, or else the group and the peer.
using StreamKey = std::tuple<bool, int32_t, int32_t>;

StreamKey StreamOf(const Call& call) {
  if (call.stream) return {true, *call.stream, 0};
  const bool has_own_stream = IsPointToPoint(call.op) && !call.coalesced && call.wait_after;
  return {false, call.group_slot, has_own_stream ? call.peer.value_or(-1) : -1};
}

// The call before which the rank waits for this launch; it may lie past the last one.
int64_t AwaitedBeforeCall(std::span<const Call> calls, const Launch& launch) {
  Maybe<int64_t> earliest;
  for (int64_t index = launch.first_call; index < launch.end_call; ++index) {
    if (!calls[index].wait_after) continue;
    const int64_t before = index + 1 + *calls[index].wait_after;
    earliest = std::min(before, earliest.value_or(before));
  }
  const int64_t unrecorded = calls[launch.first_call].stream ? std::ssize(calls) : launch.end_call;
  return std::max<int64_t>(earliest.value_or(unrecorded), launch.end_call);
}

struct Interval {
  Maybe<int64_t> start_ns;
  Maybe<int64_t> end_ns;
};

Interval RecordedInterval(std::span<const CallTime> times, const Launch& launch) {
  Interval interval;
  if (times.empty()) return interval;
  for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
    const CallTime& time = times[index];
    if (!time.start_ns) continue;
    interval.start_ns = std::min(*time.start_ns, interval.start_ns.value_or(*time.start_ns));
    if (!time.duration_ns) continue;
    const int64_t end_ns = *time.start_ns + *time.duration_ns;
    interval.end_ns = std::max(end_ns, interval.end_ns.value_or(end_ns));
  }
  return interval;
}

Maybe<int64_t> StatedComputeNs(std::span<const Call> calls, const Launch& launch) {
  Maybe<int64_t> total_ns;
  for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
    if (calls[index].compute_ns) total_ns = total_ns.value_or(0) + *calls[index].compute_ns;
  }
  return total_ns;
}

}  // namespace

std::vector<Launch> Launches(const Program& program) {
  const std::span<const Call> calls = program.calls;
  std::vector<Launch> launches;
  std::vector<int32_t> launch_of_call(calls.size() + 1);
  std::map<StreamKey, int32_t> streams;
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    const Call& call = calls[index];
    if (index == 0 || !call.coalesced || call.coalesced != calls[index - 1].coalesced) {
      const auto stream = streams.try_emplace(StreamOf(call), streams.size()).first;
      launches.push_back({.first_call = index, .stream = stream->second});
    }
    launches.back().end_call = index + 1;
    launch_of_call[index] = static_cast<int32_t>(launches.size()) - 1;
  }
  launch_of_call.back() = static_cast<int32_t>(launches.size());
  for (Launch& launch : launches) {
    launch.awaited_before =
        launch_of_call[std::min<int64_t>(AwaitedBeforeCall(calls, launch), std::ssize(calls))];
  }
  return launches;
}

Maybe<int64_t> TraceStartNs(const Trace& trace) {
  Maybe<int64_t> start_ns;
  for (const RankTrace& rank : trace.ranks) {
    for (const CallTime& time : rank.times) {
      if (time.start_ns) start_ns = std::min(*time.start_ns, start_ns.value_or(*time.start_ns));
    }
  }
  return start_ns;
}

std::vector<Hold> Holds(std::span<const Call> calls, std::span<const CallTime> times,
                        std::span<const Launch> launches, Maybe<int64_t> trace_start_ns) {
  std::vector<Hold> holds(launches.size());
  // For each launch, when the last of those that it waits for ended, and whether one is untimed.
  std::vector<int64_t> released_ns(launches.size() + 1, 0);
  std::vector<bool> release_unknown(launches.size() + 1, false);
  int64_t free_ns = 0;
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = launches[index];
    Hold& hold = holds[index];
    hold.gap_ns = StatedComputeNs(calls, launch);
    free_ns = std::max(free_ns, released_ns[index]);
    const Interval recorded = RecordedInterval(times, launch);
    if (recorded.start_ns) {
      hold.due_ns = *recorded.start_ns - *trace_start_ns;
      if (!hold.gap_ns && !release_unknown[index]) {
        hold.gap_ns = std::max<int64_t>(0, *hold.due_ns - free_ns);
      }
      free_ns = std::max(free_ns, *hold.due_ns);
    }
    if (recorded.end_ns) {
      int64_t& released = released_ns[launch.awaited_before];
      released = std::max(released, *recorded.end_ns - *trace_start_ns);
    } else if (recorded.start_ns) {
      release_unknown[launch.awaited_before] = true;
    }
  }
  return holds;
}

}  // namespace commreplay
