#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "replay/plan/paced_work.h"
#include "trace/launch.h"
#include "trace/match/matched_trace.h"

namespace commreplay {

inline constexpr int32_t kNobody = -1;

// What a reduction computes, and in which type.
struct Arithmetic {
  Dtype dtype = Dtype::kUint8;
  Reduction reduction = Reduction::kSum;

  friend bool operator==(Arithmetic, Arithmetic) = default;
};

// A call as it is issued.
struct Transfer {
  Op op = Op::kBarrier;
  Arithmetic arithmetic;  // One that the back end has. Ops that do not reduce move bytes.
  // No member has anything else in flight, so that all may block in it.
  bool exclusive = false;
  // Drained: the members meet before they start it.
  bool aligned = false;
  // The smaller buffer lies `inset_bytes` into the larger. Only a member with both is in place.
  bool in_place = false;
  // Its buffers are in its communicator's pool, at the same offsets on all members.
  bool pooled = false;
  int32_t communicator = 0;  // Into RankPlan::communicators.
  int32_t peer = kNobody;    // These two are as in Call, by position in the communicator.
  int32_t source = kNobody;
  Maybe<int32_t> splits;  // Into RankPlan::splits.
  OperationId operation = 0;
  int64_t share_bytes = 0;  // See SetBuffers.

  // Within the rank's memory; see BufferLayout. A buffer that this rank does not use is empty.
  int64_t in_bytes = 0;
  int64_t out_bytes = 0;
  int64_t in_offset = 0;
  int64_t out_offset = 0;
  int64_t inset_bytes = 0;
};

// A launch, with what the back ends need to order and time it.
struct PlannedLaunch : Launch {
  // Into RankPlan::waits: the launches on other streams that must end before this one starts.
  int32_t first_wait = 0;
  int32_t end_wait = 0;
  bool times_start = true;
  bool times_end = true;
  // How long it stays at the head of its stream before it moves data: for ranks that were not
  // recorded, and for the recorded time of a call without a size.
  int64_t delay_ns = 0;
};

// A rank's place in a communicator. It holds no list of members, so a plan's size does not grow
// with the job's.
struct Membership {
  int32_t id = 0;
  // Communicators of one round have no rank in common, and are made at the same time.
  int32_t round = 0;
  int32_t size = 0;
  int32_t position = 0;
  bool is_pair = false;  // It joins two members of a larger group.
  std::string description;
  int64_t pool_bytes = 0;  // The least that its pooled calls need. All members have the same.

  static void Fields(auto& self, const auto& visit) {
    visit(self.id, self.round, self.size, self.position, self.is_pair, self.description,
          self.pool_bytes);
  }
};

// An uneven all_to_all's buffers, as the offset at which each member's part starts, and the end.
struct SplitOffsets {
  std::vector<int64_t> send;
  std::vector<int64_t> recv;
};

// All that one rank needs to play its part.
struct RankPlan {
  int32_t rounds = 0;  // These three are the same on all ranks.
  bool communicators_overlap = false;
  bool has_pools = false;

  std::vector<Membership> communicators;  // In order of round.
  std::vector<Transfer> transfers;        // One for each of the rank's calls.
  std::vector<SplitOffsets> splits;
  int32_t streams = 1;
  std::vector<PlannedLaunch> launches;
  std::vector<int32_t> waits;
  std::vector<int32_t> window_ends;  // See replay/plan/windows.h. The last is the end of the pass.
  LaunchLists awaited;               // As in LaunchGraph.
  std::optional<PacedWork> work;     // If paced.
};

inline int32_t LaunchCount(const RankPlan& plan) {
  return static_cast<int32_t>(plan.launches.size());
}

inline std::span<const Transfer> TransfersOf(const RankPlan& plan, const PlannedLaunch& launch) {
  return std::span(plan.transfers).subspan(launch.first_call, launch.end_call - launch.first_call);
}

inline std::span<const int32_t> WaitsOf(const RankPlan& plan, const PlannedLaunch& launch) {
  return std::span(plan.waits).subspan(launch.first_wait, launch.end_wait - launch.first_wait);
}

// A part of a buffer, by its offset in the rank's memory.
struct BufferPart {
  int64_t offset = 0;
  int64_t bytes = 0;
};

// The part of a buffer that holds one share for each member: the one for or from `position`.
BufferPart PartSentTo(const RankPlan& plan, const Transfer& transfer, int32_t position);
BufferPart PartReceivedFrom(const RankPlan& plan, const Transfer& transfer, int32_t position);

// `call 17 (all_reduce of 4.00 MiB) on group "7" (ranks 0-3)`.
std::string DescribeTransfer(const RankPlan& plan, int32_t call);

}  // namespace commreplay
