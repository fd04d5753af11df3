#pragma once

#include <span>

#include "report/result.h"
#include "report/step/meetings.h"
#include "report/step/peers.h"

namespace commreplay {

// Gives the result's costliest stragglers their causes. `idle_ns` is by rank index: how long
// nothing ran on its GPU, from the start of its work.
void AddCauses(const PlayedPass& played, const Meetings& meetings, std::span<const int64_t> idle_ns,
               PeerComparison& comparison, Result& result);

}  // namespace commreplay
