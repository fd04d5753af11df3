#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/trace.h"

// The graph of a rank whose source has no timeline of its work: one thread, which waits where the
// calls say, and computes for as long as is stated, or else as the recording leaves between them.
namespace commreplay {

// In a job of more calls than this, a copy of a rank gets its graph, which it shares, and none of
// its recorded times, which it could not.
inline constexpr int64_t kMostCopiedTimes = int64_t{1} << 22;

struct StatedCompute {
  int32_t before_call = 0;  // Or the number of calls, for compute after the last.
  int64_t duration_ns = 0;
  // Whether it comes before the waits that are due there, other than those for `after_calls`.
  bool overlaps = false;
  std::vector<int32_t> after_calls;
};

struct InferredWork {
  WorkGraph graph;
  Maybe<int64_t> origin_ns;
};

// `stated` is in the order in which it runs. `times` are as in RankTrace.
InferredWork InferWork(const Program& program, std::span<const CallTime> times,
                       std::span<const StatedCompute> stated);

// Gives a graph to the ranks of each program that states compute, unless they have one.
void StateWork(std::span<const std::vector<StatedCompute>> by_program, Trace& trace);

// Gives each rank without a graph the one that its calls imply.
void InferMissingWork(Trace& trace);

// The same for ranks with recorded starts only, before an edit after which those would mislead.
void InferTimedWork(Trace& trace);

// Drops the graphs that InferMissingWork would give back, which are not worth storing.
void DropImpliedWork(Trace& trace);

// For a trace whose traffic is about to change: recorded latencies no longer hold, so only its
// graphs keep them.
void ReplaceLatenciesWithGaps(Trace& trace);

// Notes whatever keeps a paced pass from following the speed of its calls. Every rank has a graph.
// An Error if only part of the compute is timed.
void CautionOnPacing(const Trace& trace, Notes& notes);

}  // namespace commreplay
