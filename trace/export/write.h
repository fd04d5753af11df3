#pragma once

#include <cstdint>
#include <string>

#include "trace/trace.h"

namespace commreplay {

// The last two are folders, with a file for each rank.
enum class ExportFormat : uint8_t { kCtrace, kJson, kParam, kChakra };

// JSON for a name that ends in .json, and else .ctrace. A name that promises a third is an Error.
ExportFormat ExportFormatOfPath(const std::string& path);

// Returns the trace's notes, and notes on what the format cannot hold.
Notes ExportTrace(const Trace& trace, ExportFormat format, const std::string& path);

}  // namespace commreplay
