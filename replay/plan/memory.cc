#include "replay/plan/memory.h"

#include <algorithm>

#include "replay/plan/order.h"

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

struct Lease {
  Extent extent;
  int32_t end_launch = 0;
};

// Puts a lease in the first gap that holds it. `live` is in order of offset.
int64_t FitFirst(std::vector<Lease>& live, int64_t bytes, int32_t end_launch) {
  int64_t offset = 0;
  auto next = live.begin();
  for (; next != live.end() && next->extent.offset - offset < bytes; ++next) {
    offset = std::min(next->extent.offset + next->extent.bytes, kHopelessBytes);
  }
  live.insert(next, {{offset, bytes}, end_launch});
  return offset;
}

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
  std::vector<Lease> live;
  for (const BusyPeriod& period : busy.periods) {
    std::erase_if(live, [&](const Lease& old) { return old.end_launch <= period.first_launch; });
    const int64_t bytes = largest_bytes[offsets.size()] + slack_bytes_;
    offsets.push_back(FitFirst(live, bytes, period.end_launch));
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
