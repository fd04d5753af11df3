#include "report/summarise/summarise.h"

#include <algorithm>

#include "report/step/summarise.h"
#include "report/summarise/assumptions.h"
#include "report/summarise/blocks.h"
#include "report/summarise/cells.h"
#include "report/summarise/passes.h"
#include "report/summarise/ranges.h"
#include "report/summarise/stragglers.h"
#include "report/summarise/traffic.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/match/join.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {
namespace {

void DescribeTrace(const Trace& trace, RankRange ranks, Result& result) {
  result.set_world_size(trace.world_size);
  result.set_ranks_present(static_cast<int32_t>(trace.ranks.size()));
  int64_t calls = 0;
  for (int32_t index = ranks.begin; index < ranks.end; ++index) {
    calls += std::ssize(CallsOf(trace, trace.ranks[index]));
  }
  result.set_total_calls(static_cast<double>(calls));
  if (!trace.format.empty()) result.set_trace_format(Printable(trace.format));
  result.set_generated(trace.coverage.generated);
  if (CountCalls(trace) > 0) result.set_fingerprint(Fingerprint(trace));
  if (trace.expert_basis != ExpertBasis::kUnknown) {
    result.set_expert_basis(std::string(Name(trace.expert_basis)));
  }
  StoreNotes(trace.notes, result);
}

void DescribeChanges(const Changes& changes, const Timings& timings, Result& result) {
  for (const auto& [flag, value] : changes.settings) {
    (*result.mutable_environment()->mutable_settings())[Printable(flag)] = Printable(value);
  }
  if (timings.mode != Mode::kPaced) StoreNotes(NotesOnUnplayedWork(changes), result);
}

// A rank without calls spent no time. One whose calls were not timed spent an unknown time.
int32_t CountRanksWithKnownTime(const Trace& trace, const Pass& pass, RankRange ranks) {
  int32_t known = 0;
  const auto is_timed = [](const CallTime& time) { return time.duration_ns.has_value(); };
  for (const auto [index, alike] : ClassesShown(trace, pass, ranks)) {
    const RankTimes* times = pass.Find(index);
    if (CallsOf(trace, trace.ranks[index]).empty() ||
        (times != nullptr && std::ranges::any_of(times->calls, is_timed))) {
      known += alike;
    }
  }
  return known;
}

Divisors DivisorsOf(const Trace& trace, const Timings& timings, RankRange ranks) {
  const std::span<const Pass> passes = PassesOrUntimed(timings);
  return {.passes = static_cast<int32_t>(passes.size()),
          .ranks = std::max(1, CountRanksWithKnownTime(trace, passes.front(), ranks))};
}

// How many operations the figures rest on.
struct OperationCounts {
  int64_t operations = 0;
  int64_t timed = 0;
  int64_t timed_on_all_members = 0;
  bool has_skew = false;
};

Notes NotesOn(const OperationCounts& counts, int32_t passes) {
  Notes notes;
  if (counts.timed > 0) {
    notes.Add(NoteId::kUntimedOperations,
              "Some operations have no time; they count in sizes, but not in latencies or totals.",
              (counts.operations - counts.timed) / passes);
  }
  if (counts.has_skew) {
    notes.Add(NoteId::kPartlyTimedOperations,
              "Some operations were not timed on every member; the shortest latency, the skew and "
              "the waiting leave them out.",
              (counts.timed - counts.timed_on_all_members) / passes);
  }
  return notes;
}

void SummariseOperations(const MatchedTrace& matched, const Timings& timings, RankRange ranks,
                         Divisors divisors, Result& result) {
  CellTally cells(matched.trace, timings, divisors);
  BlockTally blocks(matched.trace.blocks, divisors);
  StragglerTally stragglers(matched, timings, ranks, divisors);
  OperationCounts counts;
  for (const Pass& pass : PassesOrUntimed(timings)) {
    OperationWalk walk(matched, pass, timings.source, ranks);
    std::optional<RecordedTransfers> transfers;
    if (timings.source == Source::kRecorded) transfers.emplace(matched, pass);
    while (const TimedOperation* operation = walk.Next()) {
      cells.Add(*operation, transfers ? transfers->Of(*operation) : std::nullopt);
      blocks.Add(*operation);
      stragglers.Add(*operation);
      counts.operations += operation->count;
      if (operation->latency_ns) counts.timed += operation->count;
      if (operation->shortest_ns) counts.timed_on_all_members += operation->count;
      if (operation->shortest_ns && !operation->local) counts.has_skew = true;
    }
    cells.EndPass();
  }
  cells.Finish(result);
  blocks.Finish(result);
  stragglers.Finish(result);
  StoreNotes(NotesOn(counts, divisors.passes), result);
}

// A simulation unfolds a schedule that was folded for another one.
bool WasUnfolded(const MatchedTrace& matched, const Timings& timings) {
  return timings.source == Source::kSimulated && !timings.passes.empty() &&
         timings.passes[0].folding.get() != matched.folding();
}

Result SummariseAsMatched(const MatchedTrace& matched, const Timings& timings,
                          const SummaryOptions& options) {
  const Trace& trace = matched.trace;
  const RankRange ranks = RanksShown(trace, options.rank);
  Result result;
  result.set_format_version(kResultFormatVersion);
  if (options.rank) result.set_rank(*options.rank);
  DescribeTrace(trace, ranks, result);
  StoreConditions(timings, result);
  DescribeChanges(trace.changes, timings, result);
  // A later version may correct a reader or the model, which compare must be able to point out.
  (*result.mutable_environment()->mutable_versions())["commreplay"] = COMMREPLAY_VERSION;
  const Divisors divisors = DivisorsOf(trace, timings, ranks);
  SummariseOperations(matched, timings, ranks, divisors, result);
  SummarisePasses(trace, timings, ranks, divisors, result);
  SummariseStep(matched, timings, ranks, result);
  if (options.colls_per_batch) {
    *result.mutable_batches() = SummariseBatches(trace, timings, ranks, *options.colls_per_batch);
  }
  if (results::Traffic traffic = SummariseTraffic(trace, ranks); traffic.bins() > 0) {
    *result.mutable_traffic() = std::move(traffic);
  }
  StoreAssumptions(options.assumptions, trace.changes, result);
  FinishRanges(trace, options.assumptions, result);
  if (options.recorded) *result.mutable_recorded() = *options.recorded;
  FinishResult(result);
  return result;
}

}  // namespace

Result Summarise(const MatchedTrace& matched, const Timings& timings,
                 const SummaryOptions& options) {
  if (!WasUnfolded(matched, timings)) return SummariseAsMatched(matched, timings, options);
  return SummariseAsMatched(JoinCalls(matched.trace, /*check_exchanges=*/false).matched, timings,
                            options);
}

}  // namespace commreplay
