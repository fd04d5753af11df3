#pragma once

#include "report/result.h"
#include "report/summarise/view.h"

namespace commreplay {

// Measures the whole step of a recording or a paced run, if the trace holds the work around its
// calls. The result must have its passes and its stragglers.
void SummariseStep(const MatchedTrace& matched, const Timings& timings, RankRange ranks,
                   Result& result);

}  // namespace commreplay
