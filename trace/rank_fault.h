#pragma once

#include <cstdint>

#include "trace/base/maybe.h"

namespace commreplay {

// What was the matter with one rank when a replay failed. The rank need not be the cause.
struct RankFault {
  enum Kind : uint8_t { kDied, kSilent, kFailed, kStuck, kWrongData };

  Kind kind = kDied;
  int32_t rank = 0;
  Maybe<int32_t> call;  // The one that it was in, or that gave it wrong data.
};

}  // namespace commreplay
