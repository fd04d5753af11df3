#include "replay/plan/assignment.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "replay/plan/order.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

// A broadcast's root sends from its input and has no output, as in PyTorch.
void DropUnusedBuffers(Transfer& transfer, int32_t position) {
  const bool is_root = transfer.peer == position;
  const Op op = transfer.op;
  if ((op == Op::kBroadcast || op == Op::kScatter) && !is_root) transfer.in_bytes = 0;
  if ((op == Op::kReduce || op == Op::kGather) && !is_root) transfer.out_bytes = 0;
  if (op == Op::kBroadcast && is_root) transfer.out_bytes = 0;
  if (op == Op::kPermute && transfer.peer == kNobody) transfer.in_bytes = 0;
  if (op == Op::kPermute && transfer.source == kNobody) transfer.out_bytes = 0;
}

Transfer TransferOf(const Call& call, const OperationPlan& agreed, const Membership& membership) {
  Transfer transfer{.op = call.op,
                    .arithmetic = agreed.arithmetic,
                    .exclusive = agreed.exclusive,
                    .aligned = agreed.aligned,
                    .communicator = agreed.communicator,
                    .peer = call.peer.value_or(kNobody),
                    .source = call.source.value_or(kNobody),
                    .splits = call.splits,
                    .operation = agreed.operation,
                    .share_bytes = call.splits ? 0 : ShareBytes(call, membership.size).value_or(0),
                    .in_bytes = call.in_bytes.value_or(0),
                    .out_bytes = call.out_bytes.value_or(0)};
  if (membership.is_pair) transfer.peer = 1 - membership.position;
  if (call.op == Op::kBarrier) {
    transfer.share_bytes = transfer.in_bytes = transfer.out_bytes = kBarrierBytes;
  }
  DropUnusedBuffers(transfer, membership.position);
  return transfer;
}

std::vector<int64_t> Offsets(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  return offsets;
}

// A rank that keeps a gap counts as getting on, so no deadline would end one of hours or decades.
void RefuseEndlessHolds(const RankPlan& plan, double timeout_seconds) {
  constexpr double kHarmlessSeconds = 60;
  int64_t previous_due_ns = 0;
  for (int32_t launch = 0; launch < LaunchCount(plan); ++launch) {
    const Hold& hold = plan.holds[launch];
    const int64_t due_ns = hold.due_ns.value_or(previous_due_ns);
    const int64_t gap_ns = hold.gap_ns.value_or(due_ns - previous_due_ns);
    previous_due_ns = due_ns;
    const double seconds = static_cast<double>(std::max(gap_ns, hold.overlap_ns)) / 1e9;
    if (seconds <= std::max(timeout_seconds, kHarmlessSeconds)) continue;
    throw Error(
        "the compute at {} takes {:.0f} s, which is longer than --timeout; if the ranks' recorded "
        "times are on one clock, raise that or leave this call's step out with --steps, and else "
        "use another --mode",
        DescribeTransfer(plan, plan.launches[launch].first_call), seconds);
  }
}

}  // namespace

RankPlan MakePlan(const Program& program, std::span<const CallTime> times,
                  const RankAssignment& assignment, const ReplayOptions& options) {
  RankPlan plan{.rounds = assignment.rounds,
                .communicators_overlap = assignment.communicators_overlap,
                .communicators = assignment.communicators};
  plan.transfers.reserve(program.calls.size());
  for (size_t call = 0; call < program.calls.size(); ++call) {
    const OperationPlan& agreed = assignment.operations[call];
    plan.transfers.push_back(
        TransferOf(program.calls[call], agreed, plan.communicators[agreed.communicator]));
  }
  for (const Splits& splits : program.splits) {
    plan.splits.push_back({Offsets(splits.send_bytes), Offsets(splits.recv_bytes)});
  }
  std::vector<Launch> launches = options.coalesce ? assignment.merged_launches : Launches(program);
  if (options.mode == Mode::kDrained) MakeSerial(launches);
  const LaunchGraph graph = GraphOf(program, std::move(launches));
  SetLaunches(graph, plan);
  if (!options.time_calls) TimeOnlyBatches(options.calls_per_batch, plan);
  if (options.mode == Mode::kPaced) {
    plan.holds = Holds(program.calls, times, graph.launches, assignment.origin_ns);
    RefuseEndlessHolds(plan, options.timeout_seconds);
  }
  return plan;
}

}  // namespace commreplay
