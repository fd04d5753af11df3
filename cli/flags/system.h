#pragma once

#include <optional>
#include <string>

#include "cli/flags/arguments.h"
#include "sim/system.h"
#include "trace/base/notes.h"

namespace commreplay {

// --system and its overrides.
FlagGroup SystemFlags();

// The system that those flags describe.
System SystemFrom(const Arguments& arguments, Notes& notes);

// --recorded-on, for dry runs and replays.
Flag RecordedOnFlag();
std::optional<System> RecordedOnFrom(const Arguments& arguments);

// The value by which --recorded-on would name the system that SystemFrom gives.
std::string SystemAsOneWord(const Arguments& arguments);

}  // namespace commreplay
