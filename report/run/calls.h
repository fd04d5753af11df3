#pragma once

#include <functional>

#include "report/document.h"
#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// The table with a row for each call in each pass, as yet without rows.
Table CallsTable();

// Passes that table to `take` some thousand rows at a time, since the whole may not fit in memory.
void ForPiecesOfCallsTable(const MatchedTrace& matched, const Timings& timings,
                           Maybe<int32_t> only_rank, const std::function<void(const Table&)>& take);

}  // namespace commreplay
