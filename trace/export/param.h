#pragma once

#include <span>
#include <string>

#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// Writes what PARAM's commsTraceReplay reads: FOLDER/RANK.json for each rank of the trace. Adds to
// `notes` what the format cannot hold. A call without a size is an Error.
void WriteParam(const Trace& trace, const std::string& folder, Notes& notes);

// Writes what PARAM's --output-path holds, for these ranks of a run that timed its calls: an entry
// for each call in each pass, with the rank's own latency and the longest among the members.
void WriteParamLatencies(const MatchedTrace& matched, const Timings& timings,
                         std::span<const int32_t> ranks, const std::string& folder);
std::string ParamLatenciesPath(const std::string& folder, int32_t rank);

inline constexpr std::string_view kParamLatenciesPrefix = "replayedCommsPerf.rank";

}  // namespace commreplay
