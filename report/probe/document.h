#pragma once

#include "report/document.h"
#include "report/probe/probe.h"

namespace commreplay {

Document DocumentOf(const Probe& probe);

}  // namespace commreplay
