#include "report/check/check.h"

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/check/timeouts.h"
#include "report/result.h"
#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"
#include "trace/match/clocks.h"
#include "trace/match/fold.h"
#include "trace/match/join.h"
#include "trace/match/stall.h"

namespace commreplay {
namespace {

constexpr int kCheckFormatVersion = 1;
constexpr size_t kMaxListed = 10'000;

struct Verdict {
  std::string_view name;
  bool is_finding = false;
};

constexpr Verdict kOk{"ok"};
constexpr Verdict kWaiting{"waiting"};
constexpr Verdict kCannotRun{"cannot_run"};
constexpr Verdict kCannotTell{"cannot_tell"};
constexpr Verdict kTimeout{"timeout", true};
constexpr Verdict kMismatch{"mismatch", true};
constexpr Verdict kDeadlock{"deadlock", true};
constexpr Verdict kMissingDump{"missing_dump", true};

// What the calls show, apart from time-outs and unfinished calls.
struct CallsVerdict {
  Verdict verdict;
  std::vector<std::string> summary;
  ProblemList deadlock;
  Notes notes;
};

CallsVerdict JudgeMismatches(const Joined& joined) {
  const Trace& trace = joined.matched.trace;
  const bool is_sure = !trace.coverage.groups_guessed;
  CallsVerdict calls{
      .verdict = is_sure ? kMismatch : kCannotTell,
      .summary = {is_sure ? "The ranks do not match." : "Whether the ranks match cannot be told."},
      .notes = trace.notes};
  const std::string_view caveat = MismatchCaveat(joined);
  if (!caveat.empty()) calls.summary.emplace_back(caveat);
  return calls;
}

// For calls that match. Takes the trace out of `joined`.
CallsVerdict JudgeOrder(Joined& joined, bool job_was_waiting) {
  CallsVerdict calls{.verdict = kOk, .notes = joined.matched.trace.notes};
  try {
    calls.notes = PrepareFolded(std::move(joined.matched.trace)).trace.notes;
    calls.summary.emplace_back(
        job_was_waiting
            ? "What was recorded matches, and can be simulated and replayed as if every call had "
              "ended."
            : "The ranks match, and their order is safe: the trace can be simulated and replayed.");
  } catch (const Finding& finding) {
    // A heading, and then a line for each wait of the cycle.
    std::string_view lines = finding.what();
    calls.verdict = kDeadlock;
    calls.summary.push_back(fmt::format("There is a {}", TakeLine(lines)));
    if (calls.summary.back().ends_with(':')) calls.summary.back().back() = '.';
    calls.deadlock.max_listed = kMaxListed;
    while (!lines.empty()) {
      const std::string_view wait = Trim(TakeLine(lines));
      calls.deadlock.Add([&] { return std::string(wait); });
    }
  } catch (const Error& error) {
    const bool can_tell = joined.unshared_steps.empty();
    std::vector<std::string> lines;
    for (const std::string_view line : Split(error.what(), '\n')) lines.emplace_back(line);
    calls.verdict = can_tell ? kCannotRun : kCannotTell;
    calls.summary = {can_tell ? "What was recorded matches, but it cannot be simulated or replayed:"
                              : "Whether the ranks match cannot be told, and the trace cannot be "
                                "simulated or replayed:",
                     Join(lines, " ")};
  }
  return calls;
}

void Store(const ProblemList& problems, results::Problems& stored) {
  stored.set_count(static_cast<double>(problems.count));
  for (const std::string& problem : problems.listed) stored.add_listed(problem);
}

// Adds to the summary, with the gravest thing first.
Verdict CheckCalls(Trace trace, Check& check) {
  const bool timed_out = !trace.timeouts.empty();
  trace = AlignClocks(std::move(trace));
  // A stall is explained rank by rank.
  auto folding = trace.coverage.end == RecordingEnd::kSnapshot ? nullptr : FoldingOf(trace);
  Joined joined =
      JoinFoldedIfSound(std::move(trace), std::move(folding), /*check_exchanges=*/true, kMaxListed);
  const Stall stall = ExplainStall(joined.matched, kMaxListed);
  const bool waits = stall.waits.count > 0;
  const CallsVerdict calls = joined.mismatches.count > 0 ? JudgeMismatches(joined)
                                                         : JudgeOrder(joined, waits || timed_out);
  Store(stall.waits, *check.mutable_waits());
  Store(joined.mismatches, *check.mutable_mismatches());
  Store(calls.deadlock, *check.mutable_deadlock());
  Store(joined.ragged_ends, *check.mutable_ragged_ends());
  StoreNotes(calls.notes, *check.mutable_notes());

  const bool waits_lead = waits && !calls.verdict.is_finding;
  if (waits_lead) {
    check.add_summary(stall.lacks_awaited_dump
                          ? "Some ranks wait for others that left no dump."
                          : "Some ranks were waiting when the dumps were taken.");
    check.add_summary(stall.advice);
  }
  for (const std::string& sentence : calls.summary) check.add_summary(sentence);
  if (waits && !waits_lead) check.add_summary(stall.advice);
  if (!waits_lead) return calls.verdict;
  return stall.lacks_awaited_dump ? kMissingDump : kWaiting;
}

}  // namespace

Check CheckTrace(Trace trace) {
  Check check;
  check.set_report("check");
  check.set_format_version(kCheckFormatVersion);
  check.set_world_size(trace.world_size);
  check.set_ranks_present(static_cast<int32_t>(trace.ranks.size()));
  check.set_total_calls(static_cast<double>(CountCalls(trace)));
  ExplainTimeouts(trace, check);
  Verdict verdict = kOk;
  if (trace.ranks.empty()) {
    StoreNotes(trace.notes, *check.mutable_notes());
  } else {
    verdict = CheckCalls(std::move(trace), check);
  }
  if (!check.timeouts().empty()) verdict = kTimeout;
  check.set_verdict(std::string(verdict.name));
  check.set_is_finding(verdict.is_finding);
  return check;
}

}  // namespace commreplay
