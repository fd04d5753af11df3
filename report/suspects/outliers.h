#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "report/suspects/observation.h"

namespace commreplay {

struct SuspectCriteria {
  double least_slowdown = 1.1;        // Against peers, however quiet they are.
  double least_over_expected = 1.25;  // A model is less exact than a peer.
  double false_alarm_rate = 0.01;     // That noise makes any of the observations slow.
};

struct Standing {
  // A time that is over halfway to slow neither accuses a part nor clears it.
  enum State : uint8_t { kUnclear, kNormal, kSlow };

  State state = kUnclear;
  double slowdown = 1;
  double slow_from = 1;         // The slowdown that would be, or is, enough.
  bool needs_no_peers = false;  // It is slow by a yardstick of its own.
};

// One for each observation.
std::vector<Standing> StandingsOf(std::span<const Observation> observations,
                                  const SuspectCriteria& criteria);

}  // namespace commreplay
