#pragma once

#include <cstdint>
#include <vector>

#include "replay/plan/plan.h"

namespace commreplay {

// Places a rank's buffers in one allocation, in which launches that cannot be in flight together
// use the same bytes.
//
// Each busy period of a stream leases room for its largest launch, and `slack_bytes` more.
// Successive launches start ever further into that slack, so that they do not find their data in a
// cache.
class BufferLayout {
 public:
  BufferLayout(const RankPlan& plan, int64_t slack_bytes);

  [[nodiscard]] int64_t total_bytes() const { return total_bytes_; }

  // Sets the offsets of the plan's transfers for one more pass.
  void Rotate(RankPlan& plan);

 private:
  int64_t slack_bytes_;
  int64_t total_bytes_ = 0;
  int64_t shift_bytes_ = 0;
  std::vector<int64_t> lease_offset_of_launch_;
};

}  // namespace commreplay
