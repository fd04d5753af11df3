#pragma once

#include "cli/flags/arguments.h"
#include "report/run/writer.h"

namespace commreplay {

// The flags of every command that reports one run: --rank, --colls-per-batch, --label, --timeline,
// --format, --table and -o.
FlagGroup RunReportFlags();

Maybe<int32_t> CallsPerBatchFrom(const Arguments& arguments);
// Touches no file.
RunOutputs RunOutputsFrom(const Arguments& arguments);

// CheckRunOutputs and WriteRunOutputs, for those flags.
void CheckRunReportFlags(const Arguments& arguments);
void CheckRunReportFlags(const Arguments& arguments, const Trace& trace);
void WriteRunReport(const Arguments& arguments, const MatchedTrace& matched,
                    const Timings& timings);

}  // namespace commreplay
