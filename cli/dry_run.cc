#include "cli/dry_run.h"

#include <utility>

#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "report/step/summarise.h"
#include "sim/predict.h"
#include "sim/system.h"
#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"

namespace commreplay {

SlowRanks SlowRanksFrom(const Arguments& arguments) {
  SlowRanks slow_ranks;
  for (const std::string& word : arguments.List("slow-rank")) {
    const std::vector<std::string_view> parts = Split(word, ':');
    const std::optional<int64_t> rank = ParseInteger(parts.front());
    const std::optional<double> factor = ParseReal(parts.back());
    if (parts.size() != 2 || !rank || !factor || !std::in_range<int32_t>(*rank)) {
      throw Error("--slow-rank {}: expected a rank and a factor, such as 3:1.5", word);
    }
    if (!slow_ranks.emplace(*rank, *factor).second) {
      throw Error("--slow-rank names rank {} twice", *rank);
    }
  }
  return slow_ranks;
}

FlagGroup SimulateFlags() {
  FlagGroup group = SystemFlags();
  group.flags.push_back({.name = "slow-rank",
                         .value = "R:FACTOR",
                         .help = "Rank R computes and communicates FACTOR times slower.",
                         .count = Flag::kRepeatable});
  return group;
}

void RunDry(const Arguments& arguments, std::span<const std::string> paths, Mode mode) {
  // The system comes first, since a wrong name should not cost the reading of a large trace.
  Notes notes;
  const System system = SystemFrom(arguments, notes);
  const std::optional<System> recorded_on = RecordedOnFrom(arguments);
  const PredictionOptions options{
      .simulation = {mode, SlowRanksFrom(arguments), ProgressBar("simulating")},
      .what_ifs = WhatIfsFrom(arguments),
      .check = [&](const Schedule& schedule) { CheckRunReportFlags(arguments, schedule.trace); }};
  Trace trace = LoadRecordedTrace(arguments, paths);
  RunOutputs outputs = RunOutputsFrom(arguments);
  if (mode == Mode::kPaced) {
    outputs.summary.recorded = SummariseRecordedStep(trace, outputs.summary.rank);
  }
  Prediction prediction =
      Predict(std::move(trace), system, options, recorded_on ? &*recorded_on : nullptr);
  prediction.timings.notes.Merge(notes);
  outputs.summary.assumptions = prediction.assumptions;
  WriteRunOutputs(outputs, prediction.schedule, prediction.timings, PrintMessage);
}

}  // namespace commreplay
