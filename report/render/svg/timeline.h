#pragma once

#include <string>
#include <string_view>

#include "report/document.h"

namespace commreplay {

// As DrawChart, `width` pixels wide.
std::string DrawTimeline(const TimelineChart& chart, double width, std::string_view title);

}  // namespace commreplay
