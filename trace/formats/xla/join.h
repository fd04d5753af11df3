#pragma once

#include <vector>

#include "trace/formats/common/recording.h"
#include "trace/formats/xla/profile.h"

namespace commreplay::xla {

// Makes each device a rank. The profiles are of one job, one for each of its processes.
Trace JoinProfiles(std::vector<Profile> profiles, const ReadOptions& options);

}  // namespace commreplay::xla
