#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/backend.h"
#include "replay/watch/progress.h"

namespace commreplay {

struct WrongData {
  std::optional<std::string> first;  // Where this rank first found it.
  std::vector<int32_t> calls;        // The first of each launch that gave any.
};

// Plays an untimed pass, one launch at a time, on known inputs, and checks every element of every
// output. A rank that finds wrong data plays on, since the others need it.
WrongData ValidatePass(Backend& backend, const RankPlan& plan, Progress& progress);

}  // namespace commreplay
