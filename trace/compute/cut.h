#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "trace/trace.h"

// Takes stretches of time out of a trace, with the work in them:
//
//   before   [ step 1 ][ step 2 ][ step 3 ][ step 4 ]
//   after              [ step 2 ][ step 4 ]
//
// An activity goes with the next call of its step, or else with that step's last. The first that is
// left keeps its recorded time, so ranks stay placed among each other.
namespace commreplay {

enum class CallFate : uint8_t {
  kKept,
  kLeftOut,  // The work around it stays, as in KeepCalls.
  kCut,      // It goes with its stretch of time.
};

using CallFates = std::vector<std::vector<CallFate>>;  // By rank index, then by call.

// Returns how many calls were dropped. A step without calls goes with the next call, unless
// `keeps_step` is given to decide.
int64_t CutCalls(Trace& trace, const CallFates& fates,
                 const std::function<bool(int32_t)>& keeps_step = {});

}  // namespace commreplay
