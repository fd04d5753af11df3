#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "trace/formats/nsight/nccl_launches.h"

namespace commreplay {

// A process's launches by GPU. Each GPU is a rank, and one NCCL group may span several.
std::map<int32_t, std::vector<IssuedLaunch>> SplitByDevice(const CapturedProcess& process,
                                                           std::vector<IssuedLaunch> launches,
                                                           Notes& notes);

}  // namespace commreplay
