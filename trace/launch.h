#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "trace/trace.h"

// The one model of a rank, which the deadlock proof, the simulator and the replay all follow:
//
//   for each launch, in order:
//     wait for the launches that are `awaited` before it
//     issue the launch
//
// A paced run takes its waits from the rank's work instead; see trace/work.h.
//
// An issued launch starts when its `predecessors` have ended. Its calls then progress
// independently, and it ends when all have. A send does not end before its receive has started.
namespace commreplay {

// What a rank hands to the library at once: one call, or a run of coalesced calls.
//
// A call without a recorded stream gets its group's, or, for a send or receive, its peer's, as in
// PyTorch. One without a recorded wait is left to its stream, or blocks if that is unknown too.
struct Launch {
  int32_t first_call = 0;
  int32_t end_call = 0;
  int32_t stream = 0;          // Numbered from 0, in order of first use.
  int32_t awaited_before = 0;  // A later launch, or the number of launches: the end of the pass.

  [[nodiscard]] int32_t call_count() const { return end_call - first_call; }
};

std::vector<Launch> Launches(const Program& program);

// Drained mode: puts the launches on one stream, and has the rank wait for each.
void MakeSerial(std::span<Launch> launches);

// At least one.
int32_t CountStreams(std::span<const Launch> launches);

// A list of launches for each launch, all in one allocation.
class LaunchLists {
 public:
  using Entry = std::pair<int32_t, int32_t>;  // A list, and a launch in it.

  LaunchLists() = default;
  // Each list keeps the order of `entries`.
  LaunchLists(int32_t lists, std::span<const Entry> entries);

  std::span<const int32_t> operator[](int32_t list) const {
    return {launches_.data() + starts_[list], launches_.data() + starts_[list + 1]};
  }

 private:
  std::vector<int32_t> starts_;
  std::vector<int32_t> launches_;
};

// The order among a program's launches. Every edge leads to a later launch.
//
// A launch follows the one before it on its stream, and the one before it on each communicator that
// it uses: NCCL chains a communicator's kernels, whatever their streams. A group is one
// communicator, except that a send or receive that is not coalesced uses one for its pair of ranks,
// as in PyTorch.
struct LaunchGraph {
  std::vector<Launch> launches;
  std::vector<int32_t> launch_of_call;
  LaunchLists predecessors;  // These hold back the launch, but not the rank.
  LaunchLists successors;    // The same edges, reversed.
  LaunchLists awaited;       // These hold back the rank. One more list is for the end of the pass.

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(launches.size()); }
};

LaunchGraph GraphOf(const Program& program);
// For launches that were merged or made serial.
LaunchGraph GraphOf(const Program& program, std::vector<Launch> launches);

// A stretch of one rank's launches during which a stream may have work in flight: from a launch on
// the idle stream to the rank's wait for the last one that followed it.
struct BusyPeriod {
  int32_t first_launch = 0;
  int32_t end_launch = 0;
  bool alone = true;  // No other stream is busy at any time in it.
};

struct BusyPeriods {
  std::vector<BusyPeriod> periods;  // In order of their first launch.
  std::vector<int32_t> of_launch;
};

BusyPeriods FindBusyPeriods(std::span<const Launch> launches);

}  // namespace commreplay
