#pragma once

#include <span>
#include <string>
#include <vector>

#include "tune/search/search.h"

namespace commreplay::tune {

// One option for each value in words like "NAME=A,B". In a value, "\," is a comma and "\\" a
// backslash. A name may come in several words.
std::vector<Option> ParseTriedValues(std::span<const std::string> words);

}  // namespace commreplay::tune
