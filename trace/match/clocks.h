#pragma once

#include "trace/match/join.h"

// Hosts' clocks differ, but the members of most operations end together, which shows by how much.
// Whatever compares starts across ranks comes through here first. docs/reports.md gives the rules.
namespace commreplay {

// Moves all ranks onto the clock of the lowest, with a note. Clocks that agree stay as they are, so
// a second call changes nothing.
Trace AlignClocks(Trace trace);

// JoinCalls for a trace whose clocks may differ, at no further cost if they do not.
Joined JoinOnOneClock(Trace trace, bool check_exchanges = true);

}  // namespace commreplay
