#include "trace/match/join.h"

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/edit.h"
#include "trace/match/join_state.h"

namespace commreplay {

Joined JoinCalls(Trace trace, bool check_exchanges, size_t max_listed) {
  Joined joined{.matched = {.trace = std::move(trace)},
                .mismatches = {.max_listed = max_listed},
                .ragged_ends = {.max_listed = max_listed}};
  JoinState state(joined);
  const WindowEvidence evidence = JoinCollectives(state, check_exchanges);
  JoinTransfers(state, evidence);
  return joined;
}

std::string_view MismatchCaveat(const Joined& joined) {
  const Trace& trace = joined.matched.trace;
  if (trace.coverage.groups_guessed) {
    return "The job has subgroups, and the trace does not say which group some calls are on, so "
           "the mismatches may be false. Flight Recorder dumps name each call's group.";
  }
  if (trace.coverage.sampled) {
    return "The recording has lost calls, so the mismatches may be false.";
  }
  if (trace.coverage.end == RecordingEnd::kProcessExit && trace.timeouts.empty() &&
      joined.trailing_mismatches == joined.mismatches.count) {
    return "The logs differ only in where they end. If the job was killed or is still running, "
           "--salvage keeps what all ranks have logged.";
  }
  return {};
}

Trace WithoutTrailingCalls(Trace trace) {
  if (trace.coverage.end != RecordingEnd::kProcessExit) return trace;
  Joined joined = JoinCalls(std::move(trace));
  return WithoutOperations(
      std::move(joined.matched), joined.trailing_operations,
      {NoteId::kTrailingCallsDropped, "Calls past the end of another member's log are left out."});
}

Trace WithoutOperations(MatchedTrace matched, std::span<const OperationId> operations,
                        NoteText note) {
  std::vector<bool> unwanted(matched.operations.size(), false);
  for (const OperationId id : operations) unwanted[id] = true;
  const int64_t dropped = KeepCalls(
      matched.trace,
      [&](int32_t rank_index, int32_t call) {
        return !unwanted[matched.operation_of[rank_index][call]];
      },
      TheirCompute::kGoes);
  if (CountCalls(matched.trace) == 0) {
    throw Error(
        "the ranks' recording windows have no operation in common; record the same steps "
        "on all, or give one rank's file");
  }
  matched.trace.notes.Add(note.id, note.text, dropped);
  return std::move(matched.trace);
}

}  // namespace commreplay
