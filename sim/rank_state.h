#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "trace/compute/pacing.h"
#include "trace/launch.h"
#include "trace/match/matched_trace.h"
#include "trace/timings.h"

// What the engine knows of one rank or, folded, of one class of ranks.
namespace commreplay {

struct SimulatedRank {
  const LaunchGraph* graph = nullptr;
  const std::vector<bool>* runs_alone = nullptr;  // Null if that is not known.
  CallTime* times = nullptr;
  const OperationId* operations = nullptr;
  // By launch: its calls that have not ended, its predecessors that have not, and one until it is
  // issued. So it starts when only its calls are left, and has ended at zero.
  std::vector<int32_t> pending;
  double slowdown = 1;

  // Drained or chained, the rank issues its launches in turn.
  int32_t issued = 0;
  int32_t waited = 0;  // Of those that are awaited before the next.
  int64_t clock_ns = 0;

  // Paced, its work says when each is ready.
  const Pacing* pacing = nullptr;
  std::optional<PacingWalk> walk;
};

inline int64_t EndNs(const SimulatedRank& state, const Launch& launch) {
  int64_t end_ns = 0;
  for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
    end_ns = std::max(end_ns, *state.times[call].start_ns + *state.times[call].duration_ns);
  }
  return end_ns;
}

// When a call is ready to move data.
inline int64_t ArrivalNs(const SimulatedRank& state, int32_t call) {
  const int64_t start_ns = *state.times[call].start_ns;
  if (state.pacing == nullptr) return start_ns;
  return start_ns + state.pacing->unseen_wait_ns[state.graph->launch_of_call[call]];
}

// By program.
std::vector<LaunchGraph> GraphsOf(const Trace& trace, Mode mode, bool on_cpus);

// By call, whether no other call of the rank can run at the same time.
std::vector<bool> FindCallsThatRunAlone(const Program& program, Mode mode);

Pacing SlowedPacing(const WorkGraph& work, const LaunchGraph& graph, double slowdown);

}  // namespace commreplay
