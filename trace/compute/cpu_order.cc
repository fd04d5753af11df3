#include "trace/compute/cpu_order.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

namespace commreplay {

bool RanOnCpus(const Trace& trace) {
  return std::ranges::any_of(
      trace.work, [](const WorkGraph& graph) { return graph.source == WorkSource::kCpuProfile; });
}

LaunchGraph CpuGraphOf(const Program& program) {
  const std::vector<Launch> recorded = Launches(program);
  const int32_t recorded_streams = CountStreams(recorded);
  const auto is_transfer = [&](const Launch& launch) {
    const auto first = program.calls.begin() + launch.first_call;
    return std::all_of(first, first + launch.call_count(),
                       [](const Call& call) { return IsPointToPoint(call.op); });
  };
  std::map<std::tuple<int32_t, int32_t, Op>, int32_t> directions;
  std::vector<Launch> launches;
  for (const Launch& launch : recorded) {
    if (!is_transfer(launch)) {
      launches.push_back(launch);
      continue;
    }
    for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
      const Call& call = program.calls[index];
      const auto direction = directions.try_emplace(
          {call.group_slot, call.peer.value_or(-1), call.op}, directions.size());
      launches.push_back({index, index + 1, recorded_streams + direction.first->second});
    }
  }
  // A launch that counts as awaited at once holds back no other on its communicator.
  const auto count = static_cast<int32_t>(launches.size());
  for (int32_t index = 0; index < count; ++index) {
    launches[index].awaited_before = launches[index].stream < recorded_streams ? count : index + 1;
  }
  return GraphOf(program, std::move(launches));
}

}  // namespace commreplay
