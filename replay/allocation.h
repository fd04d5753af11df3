#pragma once

#include "replay/backend.h"
#include "replay/job.h"
#include "replay/plan/memory.h"

namespace commreplay {

// The layout of a rank's buffers, with as much room to rotate as the back end wants and can spare.
// An Error with the size needed if they do not fit at all. Called on all ranks.
BufferLayout AllocateBuffers(Job& job, Backend& backend, const RankPlan& plan);

// Zeros cost a processor nothing extra, unlike the subnormal numbers in random bytes, and writing
// them makes the system back every page. They also stay zeros, however often they are reduced in
// place.
void ClearBuffers(Backend& backend, const BufferLayout& layout, Progress& progress);

}  // namespace commreplay
