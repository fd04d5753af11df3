#include "replay/plan/memory.h"

#include <algorithm>
#include <map>
#include <utility>

#include "trace/launch.h"

namespace commreplay {
namespace {

// What PyTorch's allocator gives a tensor. NCCL is slower on buffers that are less aligned.
constexpr int64_t kDeviceAlignmentBytes = 512;
// Far more than any machine has. Sums are cut off here, so that they cannot overflow.
constexpr int64_t kHopelessBytes = int64_t{1} << 50;

int64_t Aligned(int64_t bytes) {
  return (bytes + kDeviceAlignmentBytes - 1) / kDeviceAlignmentBytes * kDeviceAlignmentBytes;
}

int64_t LaunchBytes(const RankPlan& plan, const PlannedLaunch& launch) {
  int64_t bytes = 0;
  for (const Transfer& transfer : TransfersOf(plan, launch)) {
    bytes += Aligned(transfer.in_bytes) + Aligned(transfer.out_bytes);
    bytes = std::min(bytes, kHopelessBytes);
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
    : slack_bytes_(Aligned(slack_bytes)) {
  const BusyPeriods busy =
      FindBusyPeriods(std::vector<Launch>(plan.launches.begin(), plan.launches.end()));
  std::vector<int64_t> largest_bytes(busy.periods.size());
  for (int32_t launch = 0; launch < LaunchCount(plan); ++launch) {
    int64_t& largest = largest_bytes[busy.of_launch[launch]];
    largest = std::max(largest, LaunchBytes(plan, plan.launches[launch]));
  }
  std::vector<int64_t> offsets;
  FreeSpace free_space;
  std::multimap<int32_t, BufferPart> leases;  // By the launch before which they end.
  for (const BusyPeriod& period : busy.periods) {
    while (!leases.empty() && leases.begin()->first <= period.first_launch) {
      free_space.GiveBack(leases.extract(leases.begin()).mapped());
    }
    const int64_t bytes = largest_bytes[offsets.size()] + slack_bytes_;
    offsets.push_back(leases.emplace(period.end_launch, free_space.Take(bytes))->second.offset);
    total_bytes_ = std::max(total_bytes_, offsets.back() + bytes);
  }
  for (const int32_t period : busy.of_launch) lease_offset_of_launch_.push_back(offsets[period]);
}

void BufferLayout::Rotate(RankPlan& plan) {
  for (int32_t index = 0; index < LaunchCount(plan); ++index) {
    const PlannedLaunch& launch = plan.launches[index];
    int64_t offset = lease_offset_of_launch_[index] + shift_bytes_;
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      Transfer& transfer = plan.transfers[call];
      transfer.in_offset = offset;
      transfer.out_offset = offset + Aligned(transfer.in_bytes);
      offset = transfer.out_offset + Aligned(transfer.out_bytes);
    }
    shift_bytes_ += LaunchBytes(plan, launch);
    if (shift_bytes_ > slack_bytes_) shift_bytes_ = 0;
  }
}

}  // namespace commreplay
