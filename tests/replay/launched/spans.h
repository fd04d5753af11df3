#pragma once

#include <cstdint>
#include <vector>

#include "tests/replay/launched/launcher.h"

// For tests of when calls run. They may rely on a rank being held for a time, but never on how fast
// anything runs.
namespace commreplay {

// Checks allow for half of it, which a busy machine may take from any rank.
inline constexpr int64_t kHoldNs = 600'000'000;
inline constexpr double kHoldUs = kHoldNs / 1e3;

Call AllReduce(int64_t bytes, int32_t group_slot = 0);

Call With(Call call, auto Call::*field, auto value) {
  call.*field = value;
  return call;
}

// Rank 0 reduces with rank 1, which is late, and then with rank 2.
Trace TwoGroupsAndALateRank(int32_t first_waits_after);

struct Span {
  double start_us = 0;
  double end_us = 0;
};

// The calls of rank 0 in a single timed pass.
std::vector<Span> SpansOfRank0(const Launcher& launcher, Words flags);

}  // namespace commreplay
