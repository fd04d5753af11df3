#pragma once

#include "sim/system.h"
#include "trace/base/notes.h"
#include "trace/fill/schedule.h"
#include "trace/timings.h"

namespace commreplay {

// Says where a simulation's figures mean less than they seem to.
Notes CautionsOn(const Schedule& schedule, const System& system, Mode mode);

}  // namespace commreplay
