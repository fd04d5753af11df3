#include "replay/plan/memory.h"

#include <algorithm>
#include <map>
#include <utility>

#include "trace/launch.h"

namespace commreplay {
namespace {

// What PyTorch's allocator gives a tensor. NCCL is slower on buffers that are less aligned.
constexpr int64_t kDeviceAlignmentBytes = 512;
// NCCL_WIN_REQUIRED_ALIGNMENT.
constexpr int64_t kPoolAlignmentBytes = 4096;
// Far more than any machine has. Sums are cut off here, so that they cannot overflow.
constexpr int64_t kHopelessBytes = int64_t{1} << 50;

int64_t Aligned(int64_t bytes, int64_t unit_bytes = kDeviceAlignmentBytes) {
  return (bytes + unit_bytes - 1) / unit_bytes * unit_bytes;
}

int64_t RoomFor(const Transfer& transfer) {
  return RoomBytes(transfer.in_bytes, transfer.out_bytes, transfer.in_place);
}

void PlaceAt(int64_t offset, Transfer& transfer) {
  transfer.in_offset = transfer.out_offset = offset;
  if (!transfer.in_place) {
    transfer.out_offset += Aligned(transfer.in_bytes);
  } else if (transfer.in_bytes < transfer.out_bytes) {
    transfer.in_offset += transfer.inset_bytes;
  } else {
    transfer.out_offset += transfer.inset_bytes;
  }
}

// Outside the pools.
int64_t LaunchBytes(const RankPlan& plan, const PlannedLaunch& launch) {
  int64_t bytes = 0;
  for (const Transfer& transfer : TransfersOf(plan, launch)) {
    if (!transfer.pooled) bytes = std::min(bytes + RoomFor(transfer), kHopelessBytes);
  }
  return bytes;
}

// The unused parts of an endless allocation.
class FreeSpace {
 public:
  // From the first gap that holds it.
  BufferPart Take(int64_t bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const auto& entry) { return entry.second >= bytes; });
    if (gap == gaps_.end()) {
      return {std::exchange(end_, std::min(end_ + bytes, kHopelessBytes)), bytes};
    }
    const auto [offset, gap_bytes] = *gap;
    gaps_.erase(gap);
    if (gap_bytes > bytes) gaps_.emplace(offset + bytes, gap_bytes - bytes);
    return {offset, bytes};
  }

  void GiveBack(BufferPart part) {
    if (part.bytes == 0 || end_ == kHopelessBytes) return;
    if (const auto after = gaps_.extract(part.offset + part.bytes)) {
      part.bytes += after.mapped();
    }
    if (auto before = gaps_.lower_bound(part.offset); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == part.offset) {
        part = {before->first, before->second + part.bytes};
        gaps_.erase(before);
      }
    }
    if (part.offset + part.bytes == end_) {
      end_ = part.offset;
    } else {
      gaps_.emplace(part.offset, part.bytes);
    }
  }

 private:
  std::map<int64_t, int64_t> gaps_;  // Bytes by offset. No two touch.
  int64_t end_ = 0;                  // All from here on is free.
};

}  // namespace

BufferLayout::BufferLayout(const RankPlan& plan, int64_t slack_bytes)
    : slack_bytes_(Aligned(slack_bytes)), pools_(plan.communicators.size()) {
  areas_.push_back({.bytes = Lease(plan)});
  for (int32_t index = 0; index < std::ssize(pools_); ++index) {
    const int64_t least_bytes = plan.communicators[index].pool_bytes;
    if (least_bytes == 0) continue;
    const BufferPart whole{std::min(total_bytes(), kHopelessBytes),
                           Aligned(least_bytes + slack_bytes_, kPoolAlignmentBytes)};
    pools_[index].whole = whole;
    areas_.push_back({whole.offset, whole.bytes, index});
  }
}

int64_t BufferLayout::Lease(const RankPlan& plan) {
  const BusyPeriods busy =
      FindBusyPeriods(std::vector<Launch>(plan.launches.begin(), plan.launches.end()));
  std::vector<int64_t> largest_bytes(busy.periods.size());
  for (int32_t launch = 0; launch < LaunchCount(plan); ++launch) {
    int64_t& largest = largest_bytes[busy.of_launch[launch]];
    largest = std::max(largest, LaunchBytes(plan, plan.launches[launch]));
  }
  std::vector<int64_t> offsets;
  int64_t end_offset = 0;
  FreeSpace free_space;
  std::multimap<int32_t, BufferPart> leases;  // By the launch before which they end.
  for (const BusyPeriod& period : busy.periods) {
    while (!leases.empty() && leases.begin()->first <= period.first_launch) {
      free_space.GiveBack(leases.extract(leases.begin()).mapped());
    }
    const int64_t bytes = largest_bytes[offsets.size()] + slack_bytes_;
    offsets.push_back(leases.emplace(period.end_launch, free_space.Take(bytes))->second.offset);
    end_offset = std::max(end_offset, offsets.back() + bytes);
  }
  for (const int32_t period : busy.of_launch) lease_offset_of_launch_.push_back(offsets[period]);
  return end_offset;
}

void BufferLayout::Rotate(RankPlan& plan) {
  for (int32_t index = 0; index < LaunchCount(plan); ++index) {
    const PlannedLaunch& launch = plan.launches[index];
    int64_t offset = lease_offset_of_launch_[index] + shift_bytes_;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      Transfer& transfer = plan.transfers[call];
      const int64_t bytes = RoomFor(transfer);
      if (transfer.pooled) {
        auto& [whole, used_bytes] = pools_[transfer.communicator];
        if (used_bytes + bytes > whole.bytes) used_bytes = 0;
        PlaceAt(whole.offset + std::exchange(used_bytes, used_bytes + bytes), transfer);
      } else {
        PlaceAt(std::exchange(offset, offset + bytes), transfer);
      }
    }
    shift_bytes_ += LaunchBytes(plan, launch);
    if (shift_bytes_ > slack_bytes_) shift_bytes_ = 0;
  }
}

int64_t RoomBytes(int64_t in_bytes, int64_t out_bytes, bool in_place) {
  return in_place ? Aligned(std::max(in_bytes, out_bytes)) : Aligned(in_bytes) + Aligned(out_bytes);
}

// A launch of several calls may wrap round the ring, which skips less than its largest call.
int64_t PoolBytesFor(std::span<const int64_t> room_bytes) {
  int64_t total_bytes = room_bytes.size() > 1 ? std::ranges::max(room_bytes) : 0;
  for (const int64_t bytes : room_bytes)
    total_bytes = std::min(total_bytes + bytes, kHopelessBytes);
  return total_bytes;
}

}  // namespace commreplay
