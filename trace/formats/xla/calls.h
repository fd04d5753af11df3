#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "trace/formats/common/recording.h"
#include "trace/formats/xla/profile.h"

namespace commreplay::xla {

// Parses each distinct text of groups once: a program repeats a few, and each may list a whole pod.
class GroupCache {
 public:
  struct Entry {
    DeviceGroups groups;
    DeviceGroups pairs;
    std::unordered_map<int32_t, size_t> group_of_device;
  };

  // The site's groups, as ranks. Those of a permute are the devices that its pairs connect.
  const Entry& Of(const Site& site);

  // The highest device in any group so far.
  [[nodiscard]] int32_t last_device() const { return last_device_; }

 private:
  std::map<std::pair<std::string, std::vector<int32_t>>, Entry> entries_;
  int32_t last_device_ = 0;
};

// The calls of one of a profile's devices, which is this rank of the job. With Clock::kHost they
// come from the host's threads.
RankRecording ReadDevice(const Profile& profile, const Device& device, int32_t rank, Clock clock,
                         GroupCache& groups, Notes& notes);

}  // namespace commreplay::xla
