#pragma once

#include <cstdint>
#include <vector>

#include "replay/plan/coalesce.h"

// A window is a run of launches that a rank queues behind a closed gate. If each rank opened its
// gate when it was ready, the first call behind it would wait for the slowest peer's host:
//
//   rank 0   [ host queues ][ first call . . . . . . . ]
//   rank 1   [ host queues              ][ first call  ]
//
// So all ranks cut a pass into as many windows, and meet before they open each.
namespace commreplay {

inline constexpr int64_t kNcclCallsPerWindow = 64;

// These become a group of sends and receives, which is also what NCCL 2.28's own calls for them do.
constexpr bool IsMadeOfMessages(Op op) {
  return op == Op::kAllToAll || op == Op::kGather || op == Op::kScatter || op == Op::kPermute;
}

// How many collectives, sends and receives NCCL is given for a call, at most.
constexpr int64_t CountNcclCalls(Op op, int64_t group_size) {
  if (!IsMadeOfMessages(op)) return 1;
  return op == Op::kPermute ? 2 : 2 * group_size;
}

// By rank, the launch after each of its windows, some of which may be empty. All calls of an
// operation are in the same window. One has more than `most_calls` only if it cannot be cut: if it
// is one launch, or if its launches are one on a peer.
std::vector<std::vector<int32_t>> CutIntoWindows(const Schedule& schedule,
                                                 const LaunchesByRank& launches,
                                                 int64_t most_calls = kNcclCallsPerWindow);

}  // namespace commreplay
