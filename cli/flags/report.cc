#include "cli/flags/report.h"

#include "cli/flags/output.h"
#include "cli/messages.h"
#include "trace/base/limits.h"

namespace commreplay {
namespace {

Maybe<int32_t> IntegerFlag(const Arguments& arguments, std::string_view flag, int32_t least,
                           int32_t most) {
  const std::optional<int64_t> value = arguments.Integer(flag, least, most);
  return value ? static_cast<int32_t>(*value) : Maybe<int32_t>();
}

SummaryOptions SummaryOptionsFrom(const Arguments& arguments) {
  return {.rank = IntegerFlag(arguments, "rank", 0, kMaxRanks - 1),
          .colls_per_batch = CallsPerBatchFrom(arguments)};
}

}  // namespace

FlagGroup RunReportFlags() {
  FlagGroup group = {
      "The report",
      {{"rank", "R", "Report this rank's own calls and times, not the whole job's."},
       {"colls-per-batch", "N",
        "Also time batches of N consecutive operations of a rank, from first start to last end."},
       {"label", "TEXT", "A name for this run, by which report and compare show and filter it."},
       {"timeline", "FILE",
        "Also write the calls and the work as a JSON timeline, for Perfetto."}}};
  const std::vector<Flag> output = OutputFlags().flags;
  group.flags.insert(group.flags.end(), output.begin(), output.end());
  return group;
}

Maybe<int32_t> CallsPerBatchFrom(const Arguments& arguments) {
  if (arguments.Text("colls-per-batch") == "-1") return {};  // PARAM's default.
  return IntegerFlag(arguments, "colls-per-batch", 1, kMaxCallsPerRank);
}

RunOutputs RunOutputsFrom(const Arguments& arguments) {
  return {.report = OutputAsGiven(arguments),
          .summary = SummaryOptionsFrom(arguments),
          .label = arguments.Text("label"),
          .timeline_path = arguments.Text("timeline")};
}

void CheckRunReportFlags(const Arguments& arguments) { CheckRunOutputs(RunOutputsFrom(arguments)); }

void CheckRunReportFlags(const Arguments& arguments, const Trace& trace) {
  CheckRunOutputs(RunOutputsFrom(arguments), trace);
}

void WriteRunReport(const Arguments& arguments, const MatchedTrace& matched,
                    const Timings& timings) {
  WriteRunOutputs(RunOutputsFrom(arguments), matched, timings, PrintMessage);
}

}  // namespace commreplay
