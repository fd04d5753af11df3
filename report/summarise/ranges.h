#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "report/result.h"
#include "trace/assumptions.h"
#include "trace/timings.h"
#include "trace/trace.h"

// Where a simulation expects 80% of real runs; docs/planning.md gives the rules.
namespace commreplay {

// Gives a cell the range that it would have if all of its latency were its price.
void SetPriceRange(std::span<const Explanation> explanations,
                   const std::map<int32_t, double>& latency_us_by_explanation, Cell& cell);

// Gives a simulated result the ranges of its pass and its step, and corrects its cells' ranges for
// the waiting in them.
void FinishRanges(const Trace& trace, const Assumptions& assumptions, Result& result);

// The range of `figure_us`, which is or resembles the expected time of a step or of the pass.
results::Range RangeAround(double figure_us, const JobTimeRange& times, bool of_step);

}  // namespace commreplay
