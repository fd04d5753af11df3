#include "trace/launch.h"

#include <algorithm>
#include <map>
#include <numeric>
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

// The group, and the peer if the communicator is a pair's.
using CommunicatorKey = std::pair<int32_t, int32_t>;

CommunicatorKey CommunicatorOf(const Call& call, const Launch& launch) {
  const bool uses_pair = IsPointToPoint(call.op) && !call.coalesced && launch.call_count() == 1;
  return {call.group_slot, uses_pair ? call.peer.value_or(0) : -1};
}

// Each launch with its predecessors. One on a communicator is left out if the stream or a wait
// already puts it first.
std::vector<LaunchLists::Entry> FindPredecessors(std::span<const Call> calls,
                                                 std::span<const Launch> launches) {
  constexpr int32_t kNone = -1;
  std::vector<LaunchLists::Entry> edges;
  edges.reserve(launches.size());
  std::vector<int32_t> latest_on_stream(CountStreams(launches), kNone);
  std::map<CommunicatorKey, int32_t> latest_on_communicator;
  std::vector<int32_t> latest_successor(launches.size(), kNone);
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    const Launch& launch = launches[index];
    const int32_t on_stream = std::exchange(latest_on_stream[launch.stream], index);
    if (on_stream != kNone) edges.emplace_back(index, on_stream);
    for (const Call& call : calls.subspan(launch.first_call, launch.call_count())) {
      const auto latest = latest_on_communicator.try_emplace(CommunicatorOf(call, launch), index);
      const int32_t before = std::exchange(latest.first->second, index);
      if (launches[before].stream != launch.stream && launches[before].awaited_before > index &&
          std::exchange(latest_successor[before], index) != index) {
        edges.emplace_back(index, before);
      }
    }
  }
  return edges;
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

void MakeSerial(std::span<Launch> launches) {
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    launches[index].stream = 0;
    launches[index].awaited_before = index + 1;
  }
}

int32_t CountStreams(std::span<const Launch> launches) {
  int32_t streams = 1;
  for (const Launch& launch : launches) streams = std::max(streams, launch.stream + 1);
  return streams;
}

LaunchLists::LaunchLists(int32_t lists, std::span<const Entry> entries)
    : starts_(lists + 1), launches_(entries.size()) {
  for (const Entry& entry : entries) ++starts_[entry.first];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  // Each list is filled from its end, which leaves its start behind.
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    launches_[--starts_[entry->first]] = entry->second;
  }
}

LaunchGraph GraphOf(const Program& program) { return GraphOf(program, Launches(program)); }

LaunchGraph GraphOf(const Program& program, std::vector<Launch> launches) {
  LaunchGraph graph{.launches = std::move(launches)};
  std::vector<LaunchLists::Entry> edges = FindPredecessors(program.calls, graph.launches);
  graph.predecessors = LaunchLists(graph.size(), edges);
  for (LaunchLists::Entry& edge : edges) std::swap(edge.first, edge.second);
  graph.successors = LaunchLists(graph.size(), edges);

  edges.clear();
  graph.launch_of_call.reserve(program.calls.size());
  for (int32_t index = 0; index < graph.size(); ++index) {
    graph.launch_of_call.resize(graph.launches[index].end_call, index);
    edges.emplace_back(graph.launches[index].awaited_before, index);
  }
  graph.awaited = LaunchLists(graph.size() + 1, edges);
  return graph;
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

}  // namespace commreplay
