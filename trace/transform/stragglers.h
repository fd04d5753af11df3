#pragma once

#include "trace/trace.h"

namespace commreplay {

// Gives work that took longer than on the other ranks of its stage, by more than they differ by
// chance, the time that it took on them. Drops the waiting for unseen ranks. Every rank must have
// its graph. docs/what-if.md gives the method.
void RemoveStragglers(Trace& trace);

}  // namespace commreplay
