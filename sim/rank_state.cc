#include "sim/rank_state.h"

#include <utility>

#include "trace/compute/cpu_order.h"
#include "trace/compute/scale.h"

namespace commreplay {

std::vector<LaunchGraph> GraphsOf(const Trace& trace, Mode mode, bool on_cpus) {
  std::vector<LaunchGraph> graphs;
  graphs.reserve(trace.programs.size());
  for (const Program& program : trace.programs) {
    if (on_cpus) {
      graphs.push_back(CpuGraphOf(program));
      continue;
    }
    std::vector<Launch> launches = Launches(program);
    if (mode == Mode::kDrained) MakeSerial(launches);
    if (mode == Mode::kPaced) {
      // The work replaces the program's waits, so no communicator's order may rest on those.
      for (Launch& launch : launches) launch.awaited_before = static_cast<int32_t>(launches.size());
    }
    graphs.push_back(GraphOf(program, std::move(launches)));
  }
  return graphs;
}

std::vector<bool> FindCallsThatRunAlone(const Program& program, Mode mode) {
  std::vector<Launch> launches = Launches(program);
  if (mode == Mode::kDrained) MakeSerial(launches);
  const BusyPeriods busy = FindBusyPeriods(launches);
  std::vector<bool> alone;
  for (size_t index = 0; index < launches.size(); ++index) {
    alone.resize(launches[index].end_call,
                 launches[index].call_count() == 1 && busy.periods[busy.of_launch[index]].alone);
  }
  return alone;
}

Pacing SlowedPacing(const WorkGraph& work, const LaunchGraph& graph, double slowdown) {
  if (slowdown == 1) return PacingOf(work, graph.launches);
  WorkGraph slowed = work;
  ScaleWork({slowdown, slowdown}, slowed);
  return PacingOf(slowed, graph.launches);
}

}  // namespace commreplay
