#include "trace/fill/schedule.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/infer.h"
#include "trace/edit.h"
#include "trace/fill/complete.h"
#include "trace/fill/ranks.h"
#include "trace/fill/recorded_times.h"
#include "trace/match/clocks.h"
#include "trace/match/join.h"
#include "trace/match/members.h"
#include "trace/match/order.h"

namespace commreplay {
namespace {

Joined JoinOrThrow(Trace trace, bool check_exchanges) {
  Joined joined = JoinCalls(std::move(trace), check_exchanges);
  const ProblemList& mismatches = joined.mismatches;
  if (mismatches.count == 0) return joined;
  const std::string_view caveat = MismatchCaveat(joined);
  throw Finding(
      "mismatch: {}{}{}{}", mismatches.listed.front(),
      mismatches.count == 1 ? "" : fmt::format("; and {} more", FormatCount(mismatches.count - 1)),
      caveat.empty() ? "" : "\n  ", caveat);
}

Trace WithoutRaggedEnds(Joined joined) {
  if (!joined.unshared_steps.empty()) {
    throw Error(
        "ranks that communicate recorded no step in common: {}; record the same steps on all, or "
        "give one rank's file",
        joined.unshared_steps);
  }
  return WithoutOperations(std::move(joined.matched), joined.ragged_operations,
                           {NoteId::kRaggedEndsDropped,
                            "Calls outside another member's recording window are left out; "
                            "`commreplay check` lists them."});
}

Trace InOrderAsRun(Trace trace, const OrderTrial& trial) {
  int64_t reordered = 0;
  for (int32_t index = 0; index < std::ssize(trace.ranks); ++index) {
    const std::vector<int32_t>& order = trial.calls_as_run[index];
    if (std::is_sorted(order.begin(), order.end())) continue;
    RearrangeCalls(trace, index, order);
    ++reordered;
  }
  Compact(trace);
  trace.notes.Add(NoteId::kCallsReordered,
                  "Ranks that issue overlapping calls in different orders, which NCCL may not "
                  "survive, now issue them in one order.",
                  reordered);
  return trace;
}

// Joins the ranks that are present, and puts their launches in an order that cannot deadlock.
MatchedTrace MatchAndOrder(Trace trace, bool check_exchanges) {
  Joined joined = JoinOrThrow(std::move(trace), check_exchanges);
  while (joined.ragged_ends.count > 0) {
    joined = JoinOrThrow(WithoutRaggedEnds(std::move(joined)), check_exchanges);
  }
  MatchedTrace matched = std::move(joined.matched);
  if (TryOrder(matched, Overtaking::kNo).deadlock.empty()) return matched;

  OrderTrial trial = TryOrder(matched, Overtaking::kYes);
  if (!trial.deadlock.empty()) throw Finding("deadlock:{}", trial.deadlock);
  matched = JoinOrThrow(InOrderAsRun(std::move(matched.trace), trial), check_exchanges).matched;
  trial = TryOrder(matched, Overtaking::kNo);
  if (trial.deadlock.empty()) return matched;
  throw Finding(
      "deadlock unless the launches of one rank run side by side, which NCCL does not "
      "promise:{}",
      trial.deadlock);
}

// A fault that appears only now is one of our assumptions', not of the job's.
MatchedTrace MatchAssumed(Trace trace, bool check_exchanges) {
  try {
    return MatchAndOrder(std::move(trace), check_exchanges);
  } catch (const Finding& finding) {
    throw Error(
        "what was not recorded cannot be filled in by symmetry; record more, or select with --ops "
        "or --blocks. With it filled in, there is a {}",
        finding.what());
  }
}

}  // namespace

Schedule PrepareToRun(Trace trace) {
  const auto match = trace.coverage.groups_guessed ? MatchAssumed : MatchAndOrder;
  MatchedTrace matched = match(AlignClocks(std::move(trace)), /*check_exchanges=*/true);
  if (LacksMembersOrPeers(matched.trace)) {
    AssumeMembersAndPeers(matched.trace);
    matched = MatchAssumed(std::move(matched.trace), /*check_exchanges=*/true);
  }
  std::vector<int32_t> originals;
  if (std::ssize(matched.trace.ranks) < matched.trace.world_size) {
    originals = FillRanks(matched.trace);
    matched = MatchAssumed(std::move(matched.trace), /*check_exchanges=*/false);
  }
  CompleteCalls(matched, originals);
  InferMissingWork(matched.trace);
  Schedule schedule(std::move(matched));
  schedule.kept_ns_ = KeepTimesOfUnsized(schedule);
  return schedule;
}

}  // namespace commreplay
