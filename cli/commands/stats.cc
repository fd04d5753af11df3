#include "cli/command.h"
#include "cli/flags/report.h"
#include "cli/flags/trace.h"
#include "trace/match/join.h"

namespace commreplay {
namespace {

ExitStatus RunStats(const Arguments& arguments) {
  CheckRunReportFlags(arguments);
  const MatchedTrace matched = MatchToSummarise(LoadTrace(arguments, arguments.operands()));
  WriteRunReport(arguments, matched, RecordedTimings(matched.trace));
  return ExitStatus::kDone;
}

}  // namespace

Command StatsCommand() {
  return {.name = "stats",
          .operands = "TRACE...",
          .summary = "Show what a job sent, and its latencies as recorded",
          .description =
              "Reports each op's and each size's counts, latencies and bandwidths. Where all "
              "members of a group were recorded, it tells transfer from waiting and names the "
              "ranks that arrived last. It takes a trace as it is, also one whose ranks do not "
              "match.",
          .flags = {TraceFlags(), RunReportFlags()},
          .examples = {"commreplay stats traces/ddp-gloo",
                       "commreplay stats traces/fsdp-nccl -o report.html --timeline timeline.json",
                       "commreplay stats traces/ddp-gloo --rank 0 --table calls --format csv"},
          .run = RunStats};
}

}  // namespace commreplay
