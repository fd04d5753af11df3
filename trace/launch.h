#pragma once

#include <cstdint>
#include <vector>

#include "trace/trace.h"

namespace commreplay {

// What a rank hands to the library at once: one call, or a run of coalesced calls. The deadlock
// proof, the simulator and the replay all follow this one model of a rank:
//
//   for each launch, in order:
//     wait for the earlier launches whose `awaited_before` is this one
//     if paced, compute for its gap (see trace/pacing.h)
//     put the launch on its stream
//     if paced, compute for its overlap
//
// A launch starts when the one before it on its stream has ended. Its calls then progress
// independently, and it ends when all have. A send does not end before its receive has started.
//
// A call without a recorded stream gets its group's, or, for a send or receive, its peer's, as in
// PyTorch. One without a recorded wait is left to its stream, or blocks if that is unknown too.
struct Launch {
  int32_t first_call = 0;
  int32_t end_call = 0;
  int32_t stream = 0;          // Numbered from 0, in order of first use.
  int32_t awaited_before = 0;  // A later launch, or the number of launches: the end of the pass.
};

std::vector<Launch> Launches(const Program& program);

}  // namespace commreplay
