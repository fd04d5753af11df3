#pragma once

#include "report/advice/advice.h"
#include "report/document.h"

namespace commreplay {

Document DocumentOf(const Advice& advice);

}  // namespace commreplay
