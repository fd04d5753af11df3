#pragma once

#include <cstdint>
#include <string_view>

#include "trace/trace.h"

namespace commreplay {

// Takes each group of unknown size for the whole job. That had as many ranks as the calls show, and
// else as many as are wanted.
void SettleUnknownSizes(Trace& trace, int32_t ranks);

// The job as it would be on so many ranks; docs/what-if.md gives the rules, and Trace::changes says
// which dimension changed. See WhatIfs for `grow`. Unless settling the sizes is enough, the trace
// goes through PrepareToRun, and fails as it does there.
Trace FitToRanks(Trace trace, int32_t ranks, std::string_view grow = {});

}  // namespace commreplay
