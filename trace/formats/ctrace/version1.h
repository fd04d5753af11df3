#pragma once

#include "trace/trace.h"

namespace commreplay {

// Version 1 stored neither the notes' ids nor the coverage. Both follow from its sentences and from
// the name of the source's format.
void MigrateFromVersion1(Trace& trace);

}  // namespace commreplay
