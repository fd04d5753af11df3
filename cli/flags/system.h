#pragma once

#include "cli/flags/arguments.h"
#include "sim/system.h"
#include "trace/base/notes.h"

namespace commreplay {

// --system and its overrides.
FlagGroup SystemFlags();

// The system that those flags describe.
System SystemFrom(const Arguments& arguments, Notes& notes);

}  // namespace commreplay
