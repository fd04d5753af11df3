#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "replay/options.h"
#include "trace/base/error.h"
#include "trace/base/progress.h"
#include "trace/fill/schedule.h"
#include "trace/rank_fault.h"
#include "trace/timings.h"

namespace commreplay {

// What a replay needs from its caller. After a failure, `report` and `print` are called on another
// thread, since the caller's may be stuck in MPI or NCCL.
struct ReplayClient {
  // Called first, on every rank. If it throws, the ranks still meet, to give a single message.
  std::function<ReplayOptions()> options;

  // The rest is called on rank 0 alone. `load` is told how many ranks were launched, and returns
  // what PrepareToRun gives.
  std::function<Schedule(int32_t ranks)> load;
  // Called once, with the status "ok" or with the passes that were completed. If the job fails
  // while it starts, the trace has no calls, and `load` may still be running.
  std::function<void(const MatchedTrace&, const Timings&)> report;
  // May be empty. Called now and then between passes with the status "killed": the result that
  // should stand if rank 0 gets no chance to report. If it throws, the run goes on.
  std::function<void(const MatchedTrace&, const Timings&)> checkpoint;

  // Gives the reason for ending the job. Another rank calls it if rank 0 is the one that was lost.
  std::function<void(std::string_view)> print;

  ProgressCallback progress;  // Counts passes, and is called between them on rank 0.

  // These may be empty, and are called on rank 0. `placed` is told each rank's host, before `load`
  // and `report`. `blame` comes just before the `report` of a failure.
  std::function<void(std::span<const RankPlace>)> placed;
  std::function<void(std::span<const RankFault>)> blame;
};

// Replays a trace. Every process of a job calls this, once in its life and before it
// starts any thread, since it forks.
//
// Bad input on any rank is an Error on rank 0, and wrong data a Finding; the other ranks return.
// Ranks that never come are a Finding on those that did.
// After a time-out, a signal, a lost rank or an error in MPI, CUDA or NCCL, no rank can be counted
// on to return, so the job is reported and then ended with exit status 1.
void Replay(const ReplayClient& client);

// A process that will not replay calls one of these instead, or the other ranks would wait for it.

// Throws `error` on one rank, so that a thousand give one message. The others return.
void RefuseOnAllRanks(const Error& error, const std::function<void(std::string_view)>& print);
// Returns whether this process is the one to do a dry run: PARAM's users start theirs under a
// launcher too, and want one report. An Error on rank 0 if any rank wants a real replay.
bool AgreeOnDryRun(const std::function<void(std::string_view)>& print);

}  // namespace commreplay
