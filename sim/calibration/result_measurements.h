#pragma once

#include <string_view>

#include "proto/result.pb.h"
#include "sim/calibration/evidence.h"

namespace commreplay {

// Adds the times in a result that are those of an operation alone on a machine like `system`, and
// counts the others in notes. `path` names the result there.
void AddMeasurementsOf(const results::Result& result, std::string_view path, const System& system,
                       Evidence& evidence);

}  // namespace commreplay
