#include "trace/match/join.h"

#include <algorithm>
#include <set>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/compute/cut.h"
#include "trace/match/join_state.h"

namespace commreplay {
namespace {

// Only the ends of a recording are cut off, and not within a step that goes on.
void SpareInnerWork(std::span<const Call> calls, std::span<CallFate> fates) {
  std::set<int32_t> steps;
  size_t first = calls.size();
  size_t last = 0;
  for (size_t call = 0; call < calls.size(); ++call) {
    if (fates[call] != CallFate::kKept) continue;
    first = std::min(first, call);
    last = call;
    if (calls[call].step) steps.insert(*calls[call].step);
  }
  for (size_t call = 0; call < calls.size(); ++call) {
    const bool is_inner =
        (call > first && call < last) || (calls[call].step && steps.contains(*calls[call].step));
    if (is_inner && fates[call] == CallFate::kCut) fates[call] = CallFate::kLeftOut;
  }
}

Joined JoinAll(Trace trace, std::shared_ptr<const Folding> folding, bool check_exchanges,
               size_t max_listed) {
  Joined joined{
      .matched = {.trace = std::move(trace), .operation_of = {.folding = std::move(folding)}},
      .mismatches = {.max_listed = max_listed},
      .ragged_ends = {.max_listed = max_listed}};
  JoinState state(joined);
  const WindowEvidence evidence = JoinCollectives(state, check_exchanges);
  JoinTransfers(state, evidence);
  return joined;
}

}  // namespace

Joined JoinCalls(Trace trace, bool check_exchanges, size_t max_listed) {
  return JoinAll(std::move(trace), nullptr, check_exchanges, max_listed);
}

Joined JoinFolded(Trace trace, std::shared_ptr<const Folding> folding, bool check_exchanges) {
  return JoinAll(std::move(trace), std::move(folding), check_exchanges,
                 ProblemList::kUsualMaxListed);
}

Joined JoinFoldedIfSound(Trace trace, std::shared_ptr<const Folding> folding, bool check_exchanges,
                         size_t max_listed) {
  Joined joined = JoinAll(std::move(trace), std::move(folding), check_exchanges, max_listed);
  if (joined.matched.folding() == nullptr ||
      joined.mismatches.count + joined.ragged_ends.count == 0) {
    return joined;
  }
  // A job that cannot be unfolded is still told what is wrong with it.
  if (joined.mismatches.count > 0 && CountCalls(joined.matched.trace) > kMaxCalls) return joined;
  return JoinCalls(std::move(joined.matched.trace), check_exchanges, max_listed);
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
           "--salvage keeps what all ranks have logged. Processes that share one NCCL_DEBUG_FILE "
           "overwrite each other, which looks the same; put %h and %p in its name.";
  }
  if (trace.coverage.end == RecordingEnd::kSnapshot &&
      trace.notes.Find(NoteId::kRecordedProcessesKilled) != nullptr) {
    return "The job was killed or is still running; --salvage keeps what all ranks have reached.";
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
  CallFates fates;
  for (size_t index = 0; index < matched.trace.ranks.size(); ++index) {
    std::vector<CallFate>& of_rank = fates.emplace_back();
    for (const OperationId id : matched.operation_of[index]) {
      of_rank.push_back(unwanted[id] ? CallFate::kCut : CallFate::kKept);
    }
    SpareInnerWork(CallsOf(matched.trace, matched.trace.ranks[index]), of_rank);
  }
  const int64_t dropped = CutCalls(matched.trace, fates);
  if (CountCalls(matched.trace) == 0) {
    throw Error(
        "the ranks' recording windows have no operation in common; record the same steps "
        "on all, or give one rank's file");
  }
  matched.trace.notes.Add(note.id, note.text, dropped);
  return std::move(matched.trace);
}

}  // namespace commreplay
