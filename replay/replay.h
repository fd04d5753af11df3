#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "replay/options.h"
#include "trace/fill/schedule.h"
#include "trace/timings.h"

namespace commreplay {

// What a replay needs from its caller. After a failure, `report` and `print` are called on another
// thread, since the caller's may be stuck in MPI or NCCL.
struct ReplayClient {
  // Called on every rank, once they can agree on a single message if it throws.
  std::function<ReplayOptions()> options;

  // The rest is called on rank 0 alone. `load` is told how many ranks were launched, and returns
  // what PrepareToRun gives.
  std::function<Schedule(int32_t ranks)> load;
  // Called once, with the status "ok" or with the passes that were completed. If the job fails
  // while it starts, the trace has no calls, and `load` may still be running.
  std::function<void(const MatchedTrace&, const Timings&)> report;
  // May be empty. Called now and then between passes with the status "killed": the result that
  // should stand if rank 0 gets no chance to report.
  std::function<void(const MatchedTrace&, const Timings&)> checkpoint;

  // Gives the reason for ending the job. Another rank calls it if rank 0 is the one that was lost.
  std::function<void(std::string_view)> print;
};

// Replays a trace. Every process of an MPI job calls this, once in its life and before it
// starts any thread, since it forks.
//
// Bad input on any rank is an Error on rank 0, and wrong data a Finding; the other ranks return.
// After a time-out, a signal, a lost rank or an error in MPI, CUDA or NCCL, no rank can be counted
// on to return, so the job is reported and then aborted with exit status 1.
void Replay(const ReplayClient& client);

}  // namespace commreplay
