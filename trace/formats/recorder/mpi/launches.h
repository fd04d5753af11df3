#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/recorder/mpi/history.h"

namespace commreplay::mpi_recording {

// A process's replayed calls in the order of its history. Sends and receives that were under way
// together, such as a halo exchange's, form one launch, since a replay would otherwise take each
// pair of ranks' messages one after the other.
struct CallOrder {
  std::vector<int32_t> calls;        // Into Process::calls.
  std::vector<int32_t> launch_ends;  // For each of those: the place at which its launch ends.

  // By Process::calls.
  std::vector<int32_t> places;  // In `calls`.
  std::vector<int32_t> posts;   // The number of its kPost in the history.
};

CallOrder OrderCalls(const Process& process, std::span<const Event> history);

}  // namespace commreplay::mpi_recording
