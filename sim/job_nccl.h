#pragma once

#include <optional>

#include "sim/system.h"
#include "trace/trace.h"

// Which NCCL a job runs with on a system.
namespace commreplay {

// A job brings its own NCCL, so the trace's version replaces the system's. One that a flag gave
// still comes first.
System WithNcclOf(const Trace& trace, System system);

// As the system is without --nccl-version and --nccl-env.
System WithoutNcclWhatIfs(System system);

// Whether NCCL would choose on `target` as it did in the recording. Without `recorded_on`, that is
// taken to have run on the target, unless its GPU says otherwise.
bool ChoosesAsRecorded(const Trace& trace, const std::optional<System>& recorded_on,
                       const System& target);

// Says where another release's rules stand in, and what became of the recorded choices.
void NoteOnNccl(const Trace& trace, const System& system, Notes& notes);

}  // namespace commreplay
