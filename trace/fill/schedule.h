#pragma once

#include <utility>

#include "trace/match/matched_trace.h"

namespace commreplay {

// A matched trace that is proved fit to run. Only PrepareToRun makes one. In it:
//  - every rank is present, so a rank's index is its rank, and every group has its members;
//  - every operation is complete, and its members agree on type, size, root and reduction;
//  - both buffers are as SetBuffers gives them, in whole elements, or sum the call's splits;
//  - an all_to_all is even on all members, or has splits on all, and sends equal receives;
//  - every root, peer and reduction is known (the type may not be, and then counts as bytes);
//  - every rank has the graph of its work;
//  - nothing deadlocks even if each rank runs its launches strictly one after the other.
class Schedule : public MatchedTrace {
  explicit Schedule(MatchedTrace proved) : MatchedTrace(std::move(proved)) {}
  friend Schedule PrepareToRun(Trace trace);
};

// Trims ragged ends, fills in what was not recorded and proves the order, with a note for each
// change. Throws a Finding for a mismatch or a deadlock, and an Error if too little was recorded.
Schedule PrepareToRun(Trace trace);

}  // namespace commreplay
