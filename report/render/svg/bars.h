#pragma once

#include <string>
#include <string_view>

#include "report/document.h"

namespace commreplay {

// As DrawChart, `width` pixels wide.
std::string DrawBars(const BarChart& chart, double width, std::string_view title);

}  // namespace commreplay
