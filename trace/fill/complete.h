#pragma once

#include <cstdint>
#include <span>

#include "trace/match/matched_trace.h"

namespace commreplay {

// Gives every call all that running it takes: first from the operation's other members, then by
// assumption, with a note. Every rank must be present and every operation complete. `originals` is
// from FillRanks, or empty if all ranks were recorded.
//
// Sizes that no member recorded stay unknown. Sizes that contradict each other are a Finding.
void CompleteCalls(MatchedTrace& matched, std::span<const int32_t> originals);

// Does to one rank's program what CompleteCalls does if the other members recorded nothing that it
// did not. What only they could tell stays unknown, or is a guess. `groups` are by slot.
void CompleteAlone(std::span<const Group> groups, Program& program);

}  // namespace commreplay
