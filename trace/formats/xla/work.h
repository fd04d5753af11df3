#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/common/recording.h"
#include "trace/formats/xla/profile.h"

namespace commreplay::xla {

// What became of a device's collectives.
struct Collectives {
  std::vector<Run> calls;   // The run that began each of the rank's calls.
  std::vector<Run> others;  // Those that are no call.
};

// Gives the rank, which has its calls and times, the graph of the device's work, if the profile
// shows any beside the collectives. `steps` are in order.
void AddWork(const Profile& profile, const Device& device, const Collectives& collectives,
             std::span<const Span<int32_t>> steps, RankRecording& rank);

}  // namespace commreplay::xla
