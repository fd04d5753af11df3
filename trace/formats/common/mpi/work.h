#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/common/mpi/launches.h"
#include "trace/work.h"

namespace commreplay::mpi_recording {

struct ProcessWork {
  WorkGraph graph;
  int64_t origin_ns = 0;
  std::vector<int32_t> wait_after;  // By place in the order; as in Call.
  // Likewise: the call, of Process::calls, in whose wait it ends. Itself, unless it was buffered.
  std::vector<Maybe<int32_t>> awaited_with;
};

// All time outside MPI is compute, from MPI_Init to MPI_Finalize or else over the calls that are
// kept. A call depends on the work before its post, wherever the order puts it.
ProcessWork WorkOf(std::span<const Process> processes, int32_t process,
                   std::span<const MpiOperation> operations, std::span<const Event> history,
                   const CallOrder& order, const Trimming& trimming);

}  // namespace commreplay::mpi_recording
