#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/base/maybe.h"

namespace commreplay {

// "2026-03-01T12:00:00Z".
std::string FormatTimestamp(int64_t unix_s);

// The first date and time in a text, in seconds since 1970: "2026-03-01 12:00:00", ISO 8601's form
// with a T and a zone, or "Sun Mar  1 12:00:00 UTC 2026" from `date`. Without an offset it is UTC.
Maybe<int64_t> FindTimestamp(std::string_view text);

}  // namespace commreplay
