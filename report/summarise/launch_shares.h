#pragma once

#include <cstdint>
#include <vector>

#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// A call's part in a launch of several. Their times overlap, and in a profile each has the whole
// kernel's, so adding them up would count the launch many times.
struct LaunchShare {
  // Each moment of the launch is split among the calls then running, in proportion to their sizes.
  double time_us = 0;
  // Other traffic may have prolonged the call, so its time understates the bandwidth.
  bool shares_links = false;
};

// The shares of all calls in one pass.
class LaunchShares {
 public:
  LaunchShares(const Trace& trace, const Pass& pass);

  // Null for a call that was launched alone.
  [[nodiscard]] const LaunchShare* Find(CallRef ref) const;

 private:
  const Trace& trace_;
  const Folding* folding_;
  // By program, then by call: its place in a rank's shares. Empty if no launch holds several.
  std::vector<std::vector<Maybe<int32_t>>> places_;
  std::vector<std::vector<LaunchShare>> shares_;  // As in Pass::ranks.
};

}  // namespace commreplay
