#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "trace/compute/profile/host_thread.h"
#include "trace/compute/profile/profile_work.h"

namespace commreplay {

// A GPU's activities, by stream and in order of issue. Each is an index into ProfileWork::device.
class Streams {
 public:
  explicit Streams(const ProfileWork& work);

  // The start of its launch. One launched before the recording has the earliest time there is, and
  // in a profile without launches each has its own start.
  [[nodiscard]] int64_t IssuedNs(int32_t activity) const { return issued_ns_[activity]; }

  [[nodiscard]] std::span<const int32_t> by_issue() const { return by_issue_; }
  [[nodiscard]] const std::map<int32_t, std::vector<int32_t>>& by_stream() const {
    return by_stream_;
  }
  [[nodiscard]] std::span<const int32_t> On(Maybe<int32_t> stream) const;

  // Of activities in order of issue, those issued at this time or later, and the last one before.
  [[nodiscard]] std::span<const int32_t> IssuedFrom(std::span<const int32_t> activities,
                                                    int64_t time_ns) const;
  [[nodiscard]] Maybe<int32_t> LastIssuedBefore(std::span<const int32_t> activities,
                                                int64_t time_ns) const;

 private:
  std::vector<int64_t> issued_ns_;
  std::vector<int32_t> by_issue_;
  std::map<int32_t, std::vector<int32_t>> by_stream_;
};

struct StreamWait {
  int32_t before = 0;
  int32_t after = 0;
};

// Between streams: as the profile states them, or else as the launches and the calls imply.
std::vector<StreamWait> FindStreamWaits(const ProfileWork& work, std::span<const PlacedCall> calls,
                                        const Streams& streams);

// Where these threads waited for device activities.
std::vector<HostWait> FindDeviceWaits(const ProfileWork& work, const Streams& streams,
                                      const std::set<int64_t>& threads);

}  // namespace commreplay
