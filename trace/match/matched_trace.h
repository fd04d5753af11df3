#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "trace/folding.h"
#include "trace/trace.h"

namespace commreplay {

using OperationId = int32_t;

struct CallRef {
  int32_t rank_index = 0;  // Into Trace::ranks.
  int32_t call = 0;
};

// The calls that meet: one from each member of a group in order of position, or a send followed by
// its receive.
struct Operation {
  GroupId group = 0;
  int32_t first_member = 0;  // Into MatchedTrace::members.
  int32_t member_count = 0;
  // Every member's call is here. If not, the others were not recorded or did not match.
  bool complete = false;
};

// Each call's operation, by rank index and then by call. The ranks of a class share a row.
struct OperationTable {
  std::vector<std::vector<OperationId>> rows;
  std::shared_ptr<const Folding> folding;

  const std::vector<OperationId>& operator[](size_t rank_index) const {
    return rows[ClassOfRank(folding.get(), rank_index)];
  }
};

// A trace whose calls have been joined into operations. Every call is in exactly one.
//
// Folded, it holds only the operations of each class's first group, and of their members only the
// stand-ins. A call on another group leads to the operation that stands for its own.
struct MatchedTrace {
  Trace trace;
  std::vector<Operation> operations;
  std::vector<CallRef> members;
  OperationTable operation_of;

  // Null unless it is folded.
  [[nodiscard]] const Folding* folding() const { return operation_of.folding.get(); }
};

inline std::span<const CallRef> MembersOf(const MatchedTrace& matched, const Operation& operation) {
  return std::span(matched.members).subspan(operation.first_member, operation.member_count);
}

inline const Call& CallAt(const Trace& trace, CallRef ref) {
  return CallsOf(trace, trace.ranks[ref.rank_index])[ref.call];
}

// How many of the job's operations this one stands for.
inline int32_t WeightOf(const MatchedTrace& matched, const Operation& operation) {
  const Folding* folding = matched.folding();
  return folding == nullptr ? 1 : folding->groups.size[folding->groups.of[operation.group]];
}

// Takes the trace as it is. Calls that do not match become operations of their own, with a note.
MatchedTrace MatchAsRecorded(Trace trace);

}  // namespace commreplay
