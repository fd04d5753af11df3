#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "replay/plan/plan.h"

namespace commreplay {

// One allocation of a rank's memory, whose offsets count through all of them.
struct BufferArea {
  int64_t offset = 0;
  int64_t bytes = 0;
  Maybe<int32_t> communicator;  // Whose pool it is.
};

// Places a rank's buffers. Launches that cannot be in flight together use the same bytes.
//
// In the first area, each busy period of a stream leases room for its largest launch, and
// `slack_bytes` more. Successive launches start ever further into that slack, so that they do not
// find their data in a cache.
//
// The other areas are pools. Each is a ring, in which a communicator's pooled calls follow each
// other. So all members have the same offsets, if they have the same slack.
class BufferLayout {
 public:
  BufferLayout(const RankPlan& plan, int64_t slack_bytes);

  [[nodiscard]] int64_t total_bytes() const { return areas_.back().offset + areas_.back().bytes; }
  // The pools are in the order of their communicators.
  [[nodiscard]] const std::vector<BufferArea>& areas() const { return areas_; }

  // Sets the offsets of the plan's transfers for one more pass.
  void Rotate(RankPlan& plan);

 private:
  struct Pool {
    BufferPart whole;
    int64_t used_bytes = 0;
  };

  // Returns the size of the first area.
  int64_t Lease(const RankPlan& plan);

  int64_t slack_bytes_;
  std::vector<BufferArea> areas_;
  std::vector<Pool> pools_;  // By communicator.
  int64_t shift_bytes_ = 0;
  std::vector<int64_t> lease_offset_of_launch_;
};

// What a call's buffers take together.
int64_t RoomBytes(int64_t in_bytes, int64_t out_bytes, bool in_place);

// The least pool in which one launch's calls, which take so much, never overlap.
int64_t PoolBytesFor(std::span<const int64_t> room_bytes);

}  // namespace commreplay
