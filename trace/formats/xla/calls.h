#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "trace/formats/common/recording.h"
#include "trace/formats/xla/profile.h"

namespace commreplay::xla {

// Parses each distinct text of groups once: a program repeats a few, and each may list a whole pod.
class GroupCache {
 public:
  struct Entry {
    DeviceGroups groups;
    DeviceGroups pairs;
  };

  // The site's groups, as ranks. Those of a permute are the devices that its pairs connect.
  const Entry& Of(const Site& site);

  // The least that fits every group so far.
  [[nodiscard]] int32_t world_size() const { return world_size_; }

 private:
  std::map<std::pair<std::string, std::vector<int32_t>>, Entry> entries_;
  int32_t world_size_ = 1;
};

// The calls of one of a profile's devices, which is this rank of the job. With Clock::kHost they
// come from the host's threads.
RankRecording ReadDevice(const Profile& profile, const Device& device, int32_t rank, Clock clock,
                         GroupCache& groups, Notes& notes);

}  // namespace commreplay::xla
