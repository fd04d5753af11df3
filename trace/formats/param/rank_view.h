#pragma once

#include <cstdint>
#include <span>

#include "trace/formats/param/script.h"

namespace commreplay {

// Whether `rank` runs every call of the script.
bool RunsWholeScript(const ParamScript& script, int32_t rank);

// The calls that these ranks run, with their waits. Several ranks must all run the same entries.
// Roots and peers are still ranks in the job.
RankRecording RankViewOf(ParamScript script, std::span<const int32_t> ranks);

// Makes roots and peers positions in their groups, or unknown where the members are.
void PeersToPositions(RankRecording& recording, int32_t job_size, Notes& notes);

}  // namespace commreplay
