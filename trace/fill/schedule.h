#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "trace/match/matched_trace.h"

namespace commreplay {

// A matched trace that is proved fit to run. Only the functions below make one. In it:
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
  explicit Schedule(MatchedTrace proved);
  friend Schedule PrepareToRun(Trace trace);
  friend Schedule PrepareFolded(Trace trace);
  friend Schedule Refolded(Schedule schedule, std::shared_ptr<const Folding> folding);

  std::vector<Maybe<int64_t>> kept_ns_;  // By operation, or empty.
};

// Trims ragged ends, fills in what was not recorded and proves the order, with a note for each
// change. Throws a Finding for a mismatch or a deadlock, and an Error if too little was recorded.
Schedule PrepareToRun(Trace trace);

// The same, with the same trace and notes, but folded where that pays; see trace/folding.h. Its
// cost grows with the ranks and with the calls of the classes, not with their product. It is for
// the simulator, and for callers that keep only the trace.
Schedule PrepareFolded(Trace trace);

// With other classes, or unfolded if `folding` is null.
Schedule Refolded(Schedule schedule, std::shared_ptr<const Folding> folding);

}  // namespace commreplay
