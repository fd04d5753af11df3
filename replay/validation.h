#pragma once

#include <optional>
#include <string>

#include "replay/backend.h"
#include "replay/watch/progress.h"

namespace commreplay {

// Plays an untimed pass, one launch at a time, on known inputs, and checks every element of every
// output. Returns where this rank first found wrong data; it plays on, since the others need it.
std::optional<std::string> ValidatePass(Backend& backend, const RankPlan& plan, Progress& progress);

}  // namespace commreplay
