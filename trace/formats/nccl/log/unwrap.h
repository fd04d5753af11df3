#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace commreplay {

// The lines as the job wrote them: taken out of a container engine's or log collector's records,
// and without colour codes or no-break spaces. Lines keep their numbers. Nothing if the log is
// plain already.
std::optional<std::string> UnwrapLog(std::string_view log);

}  // namespace commreplay
