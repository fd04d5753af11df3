#pragma once

#include <cstdint>
#include <vector>

#include "trace/match/join.h"

namespace commreplay {

// Offsets are held within this, so that the sum of two cannot overflow whatever a file says.
inline constexpr int64_t kMaxClockOffsetNs = (int64_t{1} << 62) - 1;

// Members' kernels end this far apart even on one host.
inline constexpr int64_t kEndJitterNs = 50'000;

// What the operations that two ranks share say about their clocks.
struct ClockLink {
  int32_t from = 0;  // Both index Trace::ranks.
  int32_t to = 0;
  int64_t offset_ns = 0;    // How far the clock of `to` is ahead.
  double tolerance_ns = 0;  // An offset within this may be the operations' own doing.
  // Best first: calls that end together, calls that only overlap, and a shared host name.
  enum Evidence : uint8_t { kEnds, kOverlap, kHostName };
  Evidence evidence = kEnds;
};

// Enough links to connect all ranks that share timed operations, directly or through others.
std::vector<ClockLink> MeasureClockLinks(const Joined& joined);

}  // namespace commreplay
