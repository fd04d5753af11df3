#pragma once

#include <cstdint>
#include <span>
#include <vector>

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

// A trace whose calls have been joined into operations. Every call is in exactly one.
struct MatchedTrace {
  Trace trace;
  std::vector<Operation> operations;
  std::vector<CallRef> members;
  std::vector<std::vector<OperationId>> operation_of;  // By rank index, then by call.
};

inline std::span<const CallRef> MembersOf(const MatchedTrace& matched, const Operation& operation) {
  return std::span(matched.members).subspan(operation.first_member, operation.member_count);
}

inline const Call& CallAt(const Trace& trace, CallRef ref) {
  return CallsOf(trace, trace.ranks[ref.rank_index])[ref.call];
}

// Takes the trace as it is. Calls that do not match become operations of their own, with a note.
MatchedTrace MatchAsRecorded(Trace trace);

}  // namespace commreplay
