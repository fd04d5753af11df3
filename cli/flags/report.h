#pragma once

#include "cli/flags/arguments.h"
#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// The flags of every command that reports one run: --rank, --colls-per-batch, --label, --timeline,
// --format, --table and -o.
FlagGroup RunReportFlags();

Maybe<int32_t> CallsPerBatchFrom(const Arguments& arguments);

// Throws the Error that WriteRunReport would for these flags, so that no long run is wasted.
void CheckRunReportFlags(const Arguments& arguments);
void CheckRunReportFlags(const Arguments& arguments, const Trace& trace);

// Summarises a run and writes it where and how those flags say.
void WriteRunReport(const Arguments& arguments, const MatchedTrace& matched,
                    const Timings& timings);
void WriteRunReportWithoutTimeline(const Arguments& arguments, const MatchedTrace& matched,
                                   const Timings& timings);

}  // namespace commreplay
