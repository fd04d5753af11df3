#pragma once

#include "sim/system_file.h"
#include "sim/version1/system.h"

namespace commreplay {

// The same machine, with the present model fitted and corrected to the times that the file gave on
// up to eight domains, or on more if it shows signs of larger runs.
System Migrate(const Version1System& old, const BaseLookup& find_base);

}  // namespace commreplay
