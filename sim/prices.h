#pragma once

#include <cstdint>

namespace commreplay {

// Where in its error band every operation is priced. One machine's errors go the same way.
enum class Prices : uint8_t { kExpected, kLow, kHigh };

}  // namespace commreplay
