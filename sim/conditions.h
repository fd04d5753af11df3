#pragma once

#include <cstdint>

#include "sim/system.h"
#include "trace/base/notes.h"
#include "trace/fill/schedule.h"
#include "trace/timings.h"

// What a simulation reports beside its times.
namespace commreplay {

Environment EnvironmentOf(const System& system, int32_t world_size);
// The same, with the version of NCCL whose choices the job gets.
Environment EnvironmentOf(const System& system, const Trace& trace);

// Says where the figures mean less than they seem to. `limited_by_last_node` counts operations.
Notes CautionsOn(const Schedule& schedule, const System& system, Mode mode,
                 int64_t limited_by_last_node);

}  // namespace commreplay
