#pragma once

#include "report/result.h"
#include "report/summarise/view.h"

namespace commreplay {

// The time of each pass and its share for each step, the time in which calls run, and lateness.
void SummarisePasses(const Trace& trace, const Timings& timings, RankRange ranks, Divisors divisors,
                     Result& result);

results::Batches SummariseBatches(const Trace& trace, const Timings& timings, RankRange ranks,
                                  int32_t colls_per_batch);

}  // namespace commreplay
