#include "replay/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/base/units.h"

namespace commreplay {
namespace {

BufferPart Part(const RankPlan& plan, const Transfer& transfer, int64_t buffer_offset,
                std::vector<int64_t> SplitOffsets::*side, int32_t position) {
  if (!transfer.splits) {
    return {buffer_offset + position * transfer.share_bytes, transfer.share_bytes};
  }
  const std::vector<int64_t>& offsets = plan.splits[*transfer.splits].*side;
  return {buffer_offset + offsets[position], offsets[position + 1] - offsets[position]};
}

}  // namespace

BufferPart PartSentTo(const RankPlan& plan, const Transfer& transfer, int32_t position) {
  return Part(plan, transfer, transfer.in_offset, &SplitOffsets::send, position);
}

BufferPart PartReceivedFrom(const RankPlan& plan, const Transfer& transfer, int32_t position) {
  return Part(plan, transfer, transfer.out_offset, &SplitOffsets::recv, position);
}

std::string DescribeTransfer(const RankPlan& plan, int32_t call) {
  const Transfer& transfer = plan.transfers[call];
  std::string what(Name(transfer.op));
  if (transfer.op != Op::kBarrier) {
    what += " of " + FormatBytes(std::max(transfer.in_bytes, transfer.out_bytes));
  }
  if (IsPointToPoint(transfer.op)) {
    what += fmt::format(" {} member {}", transfer.op == Op::kSend ? "to" : "from", transfer.peer);
  }
  return fmt::format("call {} ({}) on {}", call, what,
                     plan.communicators[transfer.communicator].description);
}

}  // namespace commreplay
