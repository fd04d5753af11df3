#include "replay/plan/assignment.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "replay/plan/order.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

// A broadcast's root sends from its input, and has an output only if the job's had one.
void DropUnusedBuffers(Transfer& transfer, Buffers buffers, int32_t position) {
  const bool is_root = transfer.peer == position;
  const Op op = transfer.op;
  if ((op == Op::kBroadcast || op == Op::kScatter) && !is_root) transfer.in_bytes = 0;
  if ((op == Op::kReduce || op == Op::kGather) && !is_root) transfer.out_bytes = 0;
  if (op == Op::kBroadcast && is_root && buffers != Buffers::kOutOfPlace) transfer.out_bytes = 0;
  if (op == Op::kPermute && transfer.peer == kNobody) transfer.in_bytes = 0;
  if (op == Op::kPermute && transfer.source == kNobody) transfer.out_bytes = 0;
}

// The smaller buffer is the rank's own share of the larger, but MPI leaves a reduce_scatter's
// result at the start.
void PutInPlace(Transfer& transfer, int32_t position, BackendKind backend) {
  transfer.in_place = transfer.in_bytes > 0 && transfer.out_bytes > 0;
  const bool is_at_start = transfer.op == Op::kReduceScatter && backend == BackendKind::kMpi;
  if (transfer.in_place && transfer.in_bytes != transfer.out_bytes && !is_at_start) {
    transfer.inset_bytes = position * transfer.share_bytes;
  }
}

Transfer TransferOf(const Call& call, const OperationPlan& agreed, BackendKind backend,
                    const RankPlan& plan) {
  const Membership& membership = plan.communicators[agreed.communicator];
  Transfer transfer{.op = call.op,
                    .arithmetic = agreed.arithmetic,
                    .exclusive = agreed.exclusive,
                    .aligned = agreed.aligned,
                    .pooled = agreed.pooled,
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
  DropUnusedBuffers(transfer, agreed.buffers, membership.position);
  if (agreed.buffers == Buffers::kInPlace) PutInPlace(transfer, membership.position, backend);
  return transfer;
}

std::vector<int64_t> Offsets(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  return offsets;
}

// An empty collective would not wait for its members, so one without a size becomes a barrier.
Call StandInFor(Call unsized) {
  if (!IsPointToPoint(unsized.op)) return {.op = Op::kBarrier};
  unsized.in_bytes = unsized.out_bytes = 0;
  return unsized;
}

void SetDelays(const LaunchGraph& graph, std::span<const UnsizedCall> unsized, RankPlan& plan) {
  for (const auto& [call, kept_ns] : unsized) {
    int64_t& delay_ns = plan.launches[graph.launch_of_call[call]].delay_ns;
    delay_ns = std::max(delay_ns, kept_ns);
  }
  for (int32_t launch = 0; plan.work && launch < LaunchCount(plan); ++launch) {
    plan.launches[launch].delay_ns += plan.work->pacing.unseen_wait_ns[launch];
  }
}

// A rank that stands still on purpose counts as getting on, so no deadline would end a gap of hours
// or decades.
void RefuseEndlessStandstill(const RankPlan& plan, double timeout_seconds) {
  constexpr double kHarmlessSeconds = 60;
  Standstill longest = plan.work ? LongestStandstill(*plan.work) : Standstill();
  for (int32_t launch = 0; launch < LaunchCount(plan); ++launch) {
    const int64_t delay_ns = plan.launches[launch].delay_ns;
    if (delay_ns > longest.duration_ns) longest = {launch, delay_ns};
  }
  const auto [launch, duration_ns] = longest;
  const double seconds = static_cast<double>(duration_ns) / 1e9;
  if (seconds <= std::max(timeout_seconds, kHarmlessSeconds)) return;
  const std::string where = launch < LaunchCount(plan)
                                ? DescribeTransfer(plan, plan.launches[launch].first_call)
                                : "the end of the pass";
  throw Error(
      "the rank would stand still for {:.0f} s at {}, which is longer than --timeout; if the "
      "ranks' recorded times are on one clock, raise that or leave this step out with --steps, and "
      "else use another --mode",
      seconds, where);
}

}  // namespace

RankPlan MakePlan(const Program& program, const RankAssignment& assignment,
                  const ReplayOptions& options) {
  RankPlan plan{.rounds = assignment.rounds,
                .communicators_overlap = assignment.communicators_overlap,
                .has_pools = assignment.has_pools,
                .communicators = assignment.communicators,
                .window_ends = assignment.window_ends,
                .work = assignment.work};
  plan.transfers.reserve(program.calls.size());
  for (size_t call = 0; call < program.calls.size(); ++call) {
    plan.transfers.push_back(
        TransferOf(program.calls[call], assignment.operations[call], options.backend, plan));
  }
  for (const UnsizedCall& unsized : assignment.unsized_calls) {
    const OperationPlan& agreed = assignment.operations[unsized.call];
    plan.transfers[unsized.call] =
        TransferOf(StandInFor(program.calls[unsized.call]), agreed, options.backend, plan);
  }
  for (const Splits& splits : program.splits) {
    plan.splits.push_back({Offsets(splits.send_bytes), Offsets(splits.recv_bytes)});
  }
  std::vector<Launch> launches = options.coalesce ? assignment.merged_launches : Launches(program);
  if (options.mode == Mode::kDrained) MakeSerial(launches);
  if (plan.work) AwaitAsPaced(plan.work->pacing, launches);
  const LaunchGraph graph = GraphOf(program, std::move(launches));
  SetLaunches(graph, plan);
  SetDelays(graph, assignment.unsized_calls, plan);
  RefuseEndlessStandstill(plan, options.timeout_seconds);
  // Paced work follows from the end of every launch.
  if (!options.time_calls && !plan.work) TimeOnlyBatches(options.calls_per_batch, plan);
  return plan;
}

}  // namespace commreplay
