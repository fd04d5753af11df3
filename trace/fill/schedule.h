#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "trace/match/matched_trace.h"

namespace commreplay {

// A matched trace that is proved fit to run. Only PrepareToRun makes one. In it:
//  - every rank is present, so a rank's index is its rank, and every group has its members;
//  - every operation is complete, and its members agree on type, size, root and reduction;
//  - both buffers are as SetBuffers gives them, in whole elements, or sum the call's splits;
//    or else both are unknown on all members, and the operation has a KeptNs();
//  - an all_to_all with a size is even on all members, or has splits on all, and sends equal
//  receives;
//  - every root, peer and reduction is known (the type may not be, and then counts as bytes);
//  - every rank has the graph of its work;
//  - nothing deadlocks even if each rank runs its launches strictly one after the other.
class Schedule : public MatchedTrace {
 public:
  // Known for an operation without a size, which in every mode moves no data and takes this long
  // once its last member has arrived: the shortest of its members' recorded times. It may be 0.
  [[nodiscard]] Maybe<int64_t> KeptNs(OperationId id) const {
    return kept_ns_.empty() ? Maybe<int64_t>() : kept_ns_[id];
  }
  [[nodiscard]] bool has_unsized_calls() const { return !kept_ns_.empty(); }

 private:
  explicit Schedule(MatchedTrace proved) : MatchedTrace(std::move(proved)) {}
  friend Schedule PrepareToRun(Trace trace);

  std::vector<Maybe<int64_t>> kept_ns_;  // By operation, or empty.
};

// Trims ragged ends, fills in what was not recorded and proves the order, with a note for each
// change. Throws a Finding for a mismatch or a deadlock, and an Error if too little was recorded.
Schedule PrepareToRun(Trace trace);

}  // namespace commreplay
