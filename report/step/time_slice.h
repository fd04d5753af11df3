#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "trace/compute/play.h"

namespace commreplay {

// What a slice of a rank's time goes on. Results store the names.
enum class TimeKind : uint8_t {
  kHost,
  kCompute,
  kCopy,
  kTransfer,
  kWaiting,
  kCommunication,  // Transfer or waiting: not every member was timed.
  kLaunchLatency,  // Between one activity's end and the start of the one that it releases.
};
inline constexpr size_t kTimeKinds = 7;

std::string_view Name(TimeKind kind);

struct TimeSlice {
  TimeKind kind = TimeKind::kHost;
  ActivityTime time;

  [[nodiscard]] int64_t duration_ns() const { return time.end_ns - time.start_ns; }
};

// An activity's waiting, which is empty unless it is a call that waited, and then the rest of it.
std::array<TimeSlice, 2> SlicesOf(WorkKind kind, ActivityTime time, Maybe<int64_t> wait_ns);

}  // namespace commreplay
