#pragma once

#include "report/document.h"
#include "report/overview/summary.h"

namespace commreplay {

Document DocumentOf(const Summary& summary);

}  // namespace commreplay
