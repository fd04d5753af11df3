#pragma once

#include "report/check/check.h"
#include "report/document.h"

namespace commreplay {

Document DocumentOf(const Check& check);

}  // namespace commreplay
