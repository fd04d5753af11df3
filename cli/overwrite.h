#pragma once

#include <span>
#include <string>

#include "cli/flags/arguments.h"

namespace commreplay {

// An Error if -o or --timeline names one of the files given, a trace in one of the folders, or the
// folder of either. A profile and a result both end in .json, so this is an easy slip, and a
// recording is hard to retake.
void RefuseToOverwrite(const Arguments& arguments, std::span<const std::string> inputs);

}  // namespace commreplay
