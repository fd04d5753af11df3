#pragma once

#include "report/document.h"
#include "report/overview/overview.h"

namespace commreplay {

Document DocumentOf(const Overview& overview);

}  // namespace commreplay
