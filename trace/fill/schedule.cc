#include "trace/fill/schedule.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/infer.h"
#include "trace/edit.h"
#include "trace/fill/complete.h"
#include "trace/fill/ranks.h"
#include "trace/fill/recorded_times.h"
#include "trace/match/clocks.h"
#include "trace/match/fold.h"
#include "trace/match/join.h"
#include "trace/match/members.h"
#include "trace/match/order.h"

namespace commreplay {
namespace {

Joined JoinOrThrow(Trace trace, bool check_exchanges,
                   std::shared_ptr<const Folding> folding = nullptr) {
  Joined joined = JoinFoldedIfSound(std::move(trace), std::move(folding), check_exchanges);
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
// Whatever has to be mended or reported is done on the unfolded job.
MatchedTrace MatchAndOrder(Trace trace, bool check_exchanges, const Distinctions* folded_by) {
  std::shared_ptr<const Folding> folding =
      folded_by != nullptr ? FoldingOf(trace, *folded_by) : nullptr;
  Joined joined = JoinOrThrow(std::move(trace), check_exchanges, std::move(folding));
  while (joined.ragged_ends.count > 0) {
    joined = JoinOrThrow(WithoutRaggedEnds(std::move(joined)), check_exchanges);
  }
  MatchedTrace matched = std::move(joined.matched);
  if (TryOrder(matched, Overtaking::kNo).deadlock.empty()) return matched;

  if (matched.folding() != nullptr) {
    matched = JoinOrThrow(std::move(matched.trace), check_exchanges).matched;
  }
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
MatchedTrace MatchAssumed(Trace trace, bool check_exchanges, const Distinctions* folded_by) {
  try {
    return MatchAndOrder(std::move(trace), check_exchanges, folded_by);
  } catch (const Finding& finding) {
    throw Error(
        "what was not recorded cannot be filled in by symmetry; record more, or select with --ops "
        "or --blocks. With it filled in, there is a {}",
        finding.what());
  }
}

// A trace that was filled in or fitted has been aligned, and to join it again would unfold it.
Trace OnOneClock(Trace trace) {
  if (trace.changes.growth || trace.notes.Find(NoteId::kRanksFilled) != nullptr) return trace;
  return AlignClocks(std::move(trace));
}

MatchedTrace Prove(Trace trace, bool folds) {
  Distinctions distinctions;
  const Distinctions* folded_by = folds ? &distinctions : nullptr;
  const auto match = trace.coverage.groups_guessed ? MatchAssumed : MatchAndOrder;
  MatchedTrace matched = match(OnOneClock(std::move(trace)), /*check_exchanges=*/true, folded_by);
  if (LacksMembersOrPeers(matched.trace)) {
    AssumeMembersAndPeers(matched.trace);
    matched = MatchAssumed(std::move(matched.trace), /*check_exchanges=*/true, folded_by);
  }
  std::vector<int32_t> originals;
  if (std::ssize(matched.trace.ranks) < matched.trace.world_size) {
    originals = FillRanks(matched.trace);
    // CompleteCalls treats a recorded rank and its copies differently.
    for (int32_t rank = 0; rank < std::ssize(originals); ++rank) {
      distinctions.of_rank.push_back(Mixed(originals[rank], originals[rank] == rank));
    }
    matched = MatchAssumed(std::move(matched.trace), /*check_exchanges=*/false, folded_by);
  }
  CompleteCalls(matched, originals);
  InferMissingWork(matched.trace);
  return matched;
}

}  // namespace

Schedule::Schedule(MatchedTrace proved)
    : MatchedTrace(std::move(proved)), kept_ns_(KeepTimesOfUnsized(*this)) {}

Schedule PrepareToRun(Trace trace) { return Schedule(Prove(std::move(trace), /*folds=*/false)); }

Schedule PrepareFolded(Trace trace) { return Schedule(Prove(std::move(trace), /*folds=*/true)); }

Schedule Refolded(Schedule schedule, std::shared_ptr<const Folding> folding) {
  if (folding.get() == schedule.folding()) return schedule;
  return Schedule(
      JoinFolded(std::move(schedule.trace), std::move(folding), /*check_exchanges=*/false).matched);
}

}  // namespace commreplay
