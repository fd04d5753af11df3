#include "cli/command.h"
#include "cli/flags/output.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "report/advice/document.h"
#include "report/summarise/summarise.h"
#include "sim/trials.h"

namespace commreplay {
namespace {

ExitStatus RunAdvise(const Arguments& arguments) {
  // Bad flags are found before a long read.
  const Output output = OutputFrom(arguments);
  FindTable(DocumentOf(Advice()), output.table);
  Notes notes;
  const System system = SystemFrom(arguments, notes);
  const TrialOptions options{.what_ifs = WhatIfsFrom(arguments),
                             .recorded_on = RecordedOnFrom(arguments),
                             .system_word = SystemAsOneWord(arguments),
                             .progress = ProgressBar("trying changes")};

  auto [unchanged, trials] =
      TryRemedies(LoadRecordedTrace(arguments, arguments.operands()), system, options);
  unchanged.timings.notes.Merge(notes);
  const Result result =
      Summarise(unchanged.schedule, unchanged.timings, {.assumptions = unchanged.assumptions});
  const Advice advice = AdviceOf(unchanged.schedule.trace, result, trials);
  WriteReport(output, {[&] { return DocumentOf(advice); }, [&] { return ToJson(advice); }});
  return ExitStatus::kDone;
}

}  // namespace

Command AdviseCommand() {
  FlagGroup system = SystemFlags();
  system.flags.push_back(RecordedOnFlag());
  return {
      .name = "advise",
      .operands = "TRACE...",
      .summary = "Rank changes to a job by the step time that each would save",
      .description =
          "Predicts the step as simulate --mode paced does, and then again without stragglers, "
          "with other buckets, narrower types, fused or overlapped calls, and a faster network. "
          "Each change comes with what to do in the job, and the flags that reproduce its "
          "figure. What-ifs that you give apply to all of them.",
      .flags = {system, TraceFlags(), WhatIfFlags(), OutputFlags()},
      .examples = {"commreplay advise traces/ddp-gloo --system a100-sxm --ranks 64"},
      .run = RunAdvise};
}

}  // namespace commreplay
