#pragma once

#include <string>

#include "trace/base/notes.h"
#include "trace/trace.h"

namespace commreplay {

// Writes what ASTRA-sim reads: PREFIX.RANK.et for each rank of the trace and, if a call needs it,
// the group file PREFIX.groups.json. Reading them back gives the same calls. Adds to `notes` what
// the format cannot hold, and what ASTRA-sim cannot run.
void WriteChakra(const Trace& trace, const std::string& prefix, Notes& notes);

}  // namespace commreplay
