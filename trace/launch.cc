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

}  // namespace commreplay
