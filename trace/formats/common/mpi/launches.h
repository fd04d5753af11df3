#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/common/mpi/history.h"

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

  // For Call::coalesced: unknown for a call that is alone in its launch.
  [[nodiscard]] Maybe<int32_t> LaunchAt(int32_t place) const {
    const int32_t end = launch_ends[place];
    const bool is_alone = end == place + 1 && (place == 0 || launch_ends[place - 1] == place);
    return is_alone ? Maybe<int32_t>() : end;
  }
};

CallOrder OrderCalls(const Process& process, std::span<const Event> history);

}  // namespace commreplay::mpi_recording
