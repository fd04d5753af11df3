#pragma once

#include <optional>

#include "report/result.h"
#include "report/summarise/view.h"

namespace commreplay {

// Measures the whole step of a recording or a paced run, if the trace holds the work around its
// calls. The result must have its passes and its stragglers.
void SummariseStep(const MatchedTrace& matched, const Timings& timings, RankRange ranks,
                   Result& result);

// What a paced run is drawn beside. Takes the trace before any what-if. Nothing if it holds no job
// as it ran, or lacks `only_rank`.
std::optional<results::RecordedStep> SummariseRecordedStep(const Trace& trace,
                                                           Maybe<int32_t> only_rank);

}  // namespace commreplay
