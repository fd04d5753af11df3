#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/compute/scale.h"
#include "trace/trace.h"

namespace commreplay {

// The value of WhatIfs::grow that keeps every group of the model, and repeats the model.
inline constexpr const char* kGrowReplicas = "replicas";

// Changes to the job itself, in the order in which they are made; docs/what-if.md gives the rules.
struct WhatIfs {
  bool rebalance = false;
  std::map<Op, Reduction> reductions;
  bool without_stragglers = false;
  WorkScale scale;
  Maybe<double> bucket_mb;  // As DDP's bucket_cap_mb: of 2^20 bytes, before any cast.
  std::map<Op, Dtype> casts;
  Maybe<int64_t> fuse_below_bytes;
  std::vector<Op> overlap;
  Maybe<int32_t> ranks;
  std::string grow;  // kGrowReplicas, or a group's name or role. If empty, FitToRanks chooses.
};

// Whether any of them changes only the work around the calls, which only a paced run plays.
bool NeedsPacing(const WhatIfs& what_ifs);

// For a run of a changed trace that is not paced.
Notes NotesOnUnplayedWork(const Changes& changes);

// The words that ask `simulate` for them, such as {"--bucket-mb", "25"}.
std::vector<std::string> FlagsOf(const WhatIfs& what_ifs);

// Takes a trace as it was read or as PrepareToRun filled it, and keeps its calls' unseen waits.
// Each what-if leaves a note and an entry in Trace::changes; one that finds nothing to change
// leaves NoteId::kNothingToChange. Once anything has changed, the calls have no recorded times.
// Throws an Error, which says what to record, if the trace lacks what one of them needs.
Trace ApplyWhatIfs(Trace trace, const WhatIfs& what_ifs);

}  // namespace commreplay
