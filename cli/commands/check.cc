#include <fmt/core.h>

#include "cli/command.h"
#include "cli/flags/trace.h"
#include "report/render/shown.h"
#include "trace/base/error.h"
#include "trace/base/output_file.h"
#include "trace/base/units.h"
#include "trace/fill/schedule.h"
#include "trace/match/join.h"
#include "trace/match/stall.h"

namespace commreplay {
namespace {

std::string ListFaults(std::string_view title, const ProblemList& faults) {
  if (faults.count == 0) return {};
  std::string text = fmt::format("\n{} ({}):\n", title, FormatCount(faults.count));
  for (const std::string& fault : faults.listed) text += fmt::format("  {}\n", fault);
  const int64_t unlisted = faults.count - std::ssize(faults.listed);
  return unlisted == 0 ? text : text + fmt::format("  and {} more\n", FormatCount(unlisted));
}

std::string ListNotes(const Notes& notes) {
  std::string text = notes.entries().empty() ? "" : "\nNotes:\n";
  for (const Note& note : notes.entries()) text += fmt::format("  {}\n", ShowNote(note));
  return text;
}

struct Verdict {
  ExitStatus status = ExitStatus::kDone;
  std::string text;
  Notes notes;
};

Verdict Judge(Joined& joined, const Stall& stall) {
  Verdict verdict{.notes = joined.matched.trace.notes};
  if (joined.mismatches.count > 0) {
    const bool is_sure = !joined.matched.trace.coverage.groups_guessed;
    const std::string_view caveat = MismatchCaveat(joined);
    verdict.status = is_sure ? ExitStatus::kFinding : ExitStatus::kDone;
    verdict.text = fmt::format(
        "{}{}{}", is_sure ? "The ranks do not match." : "Whether the ranks match cannot be told.",
        caveat.empty() ? "" : "\n", caveat);
    return verdict;
  }
  const bool can_tell = joined.unshared_steps.empty();
  try {
    verdict.notes = PrepareToRun(std::move(joined.matched.trace)).trace.notes;
    verdict.text =
        stall.waits.count > 0
            ? "What was recorded matches, and can be simulated and replayed as if every call had "
              "ended."
            : "The ranks match, and their order is safe: the trace can be simulated and replayed.";
  } catch (const Finding& finding) {
    verdict.status = ExitStatus::kFinding;
    verdict.text = fmt::format("There is a {}", finding.what());
  } catch (const Error& error) {
    verdict.text = fmt::format("{} cannot be simulated or replayed:\n  {}",
                               can_tell ? "What was recorded matches, but it"
                                        : "Whether the ranks match cannot be told, and the trace",
                               error.what());
  }
  return verdict;
}

// In the dumps of a job that was waiting, that comes first, unless there is a fault to explain it.
std::string WithStall(const Verdict& verdict, const Stall& stall) {
  if (stall.waits.count == 0) return verdict.text + "\n";
  const std::string waits =
      fmt::format("{}\n{}", stall.advice,
                  ListFaults("Where ranks stood when the dumps were taken", stall.waits));
  if (verdict.status == ExitStatus::kFinding) return fmt::format("{}\n{}", verdict.text, waits);
  return fmt::format("{}\n{}\n{}\n",
                     stall.lacks_awaited_dump
                         ? "Some ranks wait for others that left no dump."
                         : "Some ranks were waiting when the dumps were taken.",
                     waits, verdict.text);
}

ExitStatus RunCheck(const Arguments& arguments) {
  Joined joined = JoinCalls(LoadTrace(arguments, arguments.operands()));
  const Trace& trace = joined.matched.trace;
  const std::string heading =
      fmt::format("{} on {} of {}.", Plural(CountCalls(trace), "call"),
                  FormatCount(std::ssize(trace.ranks)), Plural(trace.world_size, "rank"));
  const Stall stall = ExplainStall(joined.matched);
  const Verdict verdict = Judge(joined, stall);
  WriteStandardOutput(
      fmt::format("{}\n{}{}{}{}", heading, WithStall(verdict, stall),
                  ListFaults("Mismatches", joined.mismatches),
                  ListFaults("Ragged ends, which a run leaves out", joined.ragged_ends),
                  ListNotes(verdict.notes)));
  return stall.lacks_awaited_dump ? ExitStatus::kFinding : verdict.status;
}

}  // namespace

Command CheckCommand() {
  return {.name = "check",
          .operands = "TRACE...",
          .summary = "Find mismatches and deadlocks, by rank and call",
          .description =
              "Joins the ranks' calls into operations and proves that their order cannot "
              "deadlock, as simulate and replay do before they start. On the Flight Recorder dumps "
              "of a hung job, it says which ranks are missing from which operation.\n"
              "Exits with 1 on a mismatch, a deadlock, or a wait for a rank without a dump. Calls "
              "count from 0.",
          .flags = {TraceFlags()},
          .examples = {"commreplay check traces/pipeline-param"},
          .run = RunCheck};
}

}  // namespace commreplay
