#pragma once

#include "proto/check.pb.h"
#include "trace/trace.h"

namespace commreplay {

// proto/check.proto describes it.
using results::Check;

// Joins the calls and proves their order as a run would, and says what is wrong with the job. The
// trace may hold only time-outs.
Check CheckTrace(Trace trace);

}  // namespace commreplay
