#pragma once

#include <optional>
#include <string_view>

#include "cli/flags/arguments.h"

// Values with a unit. A bad one is an Error that names the flag.
namespace commreplay {

// Takes "5" and "5%" alike, and gives 0.05.
std::optional<double> FractionFrom(const Arguments& arguments, std::string_view flag,
                                   double most_percent = 1000);

// Takes "90", "90s", "30m" and "2h".
std::optional<double> SecondsFrom(const Arguments& arguments, std::string_view flag);

}  // namespace commreplay
