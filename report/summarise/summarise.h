#pragma once

#include <optional>

#include "report/result.h"
#include "trace/assumptions.h"
#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

struct SummaryOptions {
  Maybe<int32_t> rank;  // Gives this rank's own figures. An Error if the trace lacks it.
  Maybe<int32_t> colls_per_batch;
  Assumptions assumptions;                        // Of a dry run or a replay.
  std::optional<results::RecordedStep> recorded;  // Of a paced run; see SummariseRecordedStep.
};

// Every figure of one run, whether recorded, simulated or replayed. docs/reports.md defines them.
Result Summarise(const MatchedTrace& matched, const Timings& timings,
                 const SummaryOptions& options = {});

}  // namespace commreplay
