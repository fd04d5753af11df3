#include <algorithm>
#include <numeric>
#include <set>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/compute/profile/graph.h"
#include "trace/formats/pytorch/call_waits.h"
#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/implied.h"

namespace commreplay {
namespace {

// One member's share. Away from the root one buffer is empty, and some versions record a scatter's
// two the wrong way round.
Maybe<int64_t> ShareElements(const CallFields& fields, bool share_is_input, int32_t group_size) {
  const Maybe<int64_t> share = share_is_input ? fields.in_elements : fields.out_elements;
  const Maybe<int64_t> whole = share_is_input ? fields.out_elements : fields.in_elements;
  if (share) return whole.value_or(0) > 0 ? std::min(*share, *whole) : *share;
  if (whole && *whole % group_size == 0) return *whole / group_size;
  return {};
}

int64_t SumOfShares(const std::vector<int64_t>& shares) {
  return std::accumulate(shares.begin(), shares.end(), int64_t{0}, [](int64_t sum, int64_t share) {
    if (share < 0 || share > kMaxMessageBytes - sum) {
      throw Error("an all_to_all cannot have a split of {}", share);
    }
    return sum + share;
  });
}

// PyTorch's splits count along a tensor's first dimension, so a unit may be a whole row.
int64_t ElementsPerUnit(const CallFields& fields, const SplitFields& splits) {
  for (const auto& [elements, units] : {std::pair(fields.in_elements, SumOfShares(splits.in)),
                                        std::pair(fields.out_elements, SumOfShares(splits.out))}) {
    if (elements && units > 0) return *elements % units == 0 ? *elements / units : 1;
  }
  return 1;
}

void SetSplits(const CallFields& fields, const SplitFields& splits, Call& call, Program& program) {
  const auto members = static_cast<int64_t>(std::max(splits.in.size(), splits.out.size()));
  const int64_t unit_bytes = MessageBytes(ElementsPerUnit(fields, splits), fields.dtype);
  const auto shares_in_bytes = [&](std::vector<int64_t> shares, Maybe<int64_t>& total_bytes) {
    if (shares.empty()) return std::vector<int64_t>(members, total_bytes.value_or(0) / members);
    if (unit_bytes > 0 && SumOfShares(shares) > kMaxMessageBytes / unit_bytes) {
      throw Error("an all_to_all's splits add up to an impossible size");
    }
    for (int64_t& share : shares) share *= unit_bytes;
    total_bytes = SumOfShares(shares);
    return shares;
  };
  if ((splits.in.empty() && !call.in_bytes) || (splits.out.empty() && !call.out_bytes)) return;
  call.splits = static_cast<int32_t>(program.splits.size());
  program.splits.push_back(
      {shares_in_bytes(splits.in, call.in_bytes), shares_in_bytes(splits.out, call.out_bytes)});
}

void SetSizes(const CallFields& fields, Maybe<int32_t> group_size, Call& call, Program& program) {
  if (fields.share_bytes && !fields.in_elements && (group_size || call.op == Op::kAllReduce)) {
    call.dtype = fields.dtype;
    SetBuffers(call, *fields.share_bytes, group_size.value_or(1));
    return;
  }
  // Elements of an unknown type are no size.
  if (call.op == Op::kBarrier || fields.dtype == Dtype::kUnknown) return;
  call.dtype = fields.dtype;
  const auto bytes = [&](Maybe<int64_t> elements) -> Maybe<int64_t> {
    return elements ? MessageBytes(*elements, fields.dtype) : Maybe<int64_t>();
  };
  const bool gathers = call.op == Op::kAllGather || call.op == Op::kGather;
  const bool scatters = call.op == Op::kReduceScatter || call.op == Op::kScatter;
  Maybe<int64_t> share = fields.in_elements ? fields.in_elements : fields.out_elements;
  if (call.op == Op::kAllToAll || ((gathers || scatters) && !group_size)) {
    call.in_bytes = bytes(fields.in_elements);
    call.out_bytes = bytes(fields.out_elements);
    share = {};
  } else if (gathers || scatters) {
    share = ShareElements(fields, gathers, *group_size);
  }
  if (share) SetBuffers(call, *bytes(share), group_size.value_or(1));
  if (call.op != Op::kAllToAll || !fields.splits) return;
  call.even = fields.splits->in.empty() && fields.splits->out.empty();
  if (call.even) {
    call.in_bytes = call.out_bytes =
        bytes(fields.in_elements ? fields.in_elements : fields.out_elements);
  } else {
    SetSplits(fields, *fields.splits, call, program);
  }
}

Call ToCall(const HostCall& from, Op op, const Group& group, Program& program) {
  Call call{.op = op,
            .library = from.fields.library,
            // One kernel runs all the calls of a launch, and is named after any of them.
            .choice = from.coalesced ? Choice() : from.fields.choice,
            .buffers = from.fields.buffers,
            .stream = from.stream,
            .coalesced = from.coalesced,
            .step = from.step,
            .block = from.block};
  if (Reduces(op) && !from.coalesced) call.reduction = from.fields.reduction;
  if (!IsPointToPoint(op)) call.sequence = from.fields.sequence;
  if (HasRoot(op) || IsPointToPoint(op)) {
    const Maybe<int32_t> rank = from.fields.peer_rank;
    call.peer = from.fields.peer || !rank ? from.fields.peer : PositionInGroup(group, *rank);
  }
  SetSizes(from.fields, group.size, call, program);
  return call;
}

// Where sends and receives may draw on the collectives' counter, members' numbers drift apart.
void DropSharedCounters(const HostRank& rank, std::vector<Call>& calls) {
  std::set<int32_t> slots;
  for (size_t index = 0; index < calls.size(); ++index) {
    if (IsPointToPoint(calls[index].op) && !rank.calls[index].fields.sequence_counts_transfers) {
      slots.insert(calls[index].group_slot);
    }
  }
  for (Call& call : calls) {
    if (slots.contains(call.group_slot)) call.sequence = {};
  }
}

void SetTimes(const HostRank& rank, RankRecording& recording, Notes& notes) {
  if (rank.timing == Timing::kNone || rank.calls.empty()) return;
  recording.clock = rank.timing == Timing::kKernels ? Clock::kDevice : Clock::kHost;
  int64_t untimed = 0;
  for (size_t index = 0; index < rank.calls.size(); ++index) {
    CallTime& time = recording.times.emplace_back(rank.calls[index].time);
    if (time.start_ns) time.start_ns = UnixTimeNs(rank, *time.start_ns);
    const Call& call = recording.program.calls[index];
    const bool needs_kernel = Bytes(call) != 0 && recording.groups[call.group_slot].size != 1;
    untimed += needs_kernel && !time.duration_ns ? 1 : 0;
  }
  if (rank.timing == Timing::kKernels) {
    notes.Add(NoteId::kUntimedCalls, "The profiler did not time some calls' kernels.", untimed);
  }
  if (rank.timing == Timing::kEnqueue) {
    recording.enqueue_times = true;
    notes.Add(NoteId::kEnqueueTimesOnly,
              "No kernel was recorded, so the times are only those of queueing the calls; record "
              "with ProfilerActivity.CUDA as well.");
  }
}

// The recording's calls must be final.
void BuildWork(const HostRank& rank, RankRecording& recording) {
  // Without the compute, a graph would claim that there was none.
  const bool on_gpu =
      rank.work.compute_stream && (rank.timing >= Timing::kCpuWork || rank.calls.empty());
  const bool on_cpu = rank.timing == Timing::kCpuWork && !rank.work.operators.empty();
  if (!on_gpu && !on_cpu) return;
  std::vector<PlacedCall> calls;
  calls.reserve(rank.calls.size());
  for (const HostCall& call : rank.calls) {
    calls.push_back({recording.program.calls[calls.size()], call.time, call.place});
  }
  auto [graph, origin_ns] = rank.timing == Timing::kCpuWork
                                ? GraphOfCpuCalls(rank.work, calls, FindCallWaits(rank))
                                : GraphOfDeviceCalls(rank.work, calls);
  recording.work = std::move(graph);
  recording.work_origin_ns = UnixTimeNs(rank, origin_ns);
}

}  // namespace

RankRecording ToRecording(HostRank rank, Notes& notes) {
  RankRecording recording{.path = rank.path,
                          .rank = rank.rank,
                          .world_size = rank.world_size,
                          .host = rank.host,
                          .nccl_version = rank.nccl_version};
  const std::vector<int32_t> slots = AssignGroups(rank, recording, notes);
  Program& program = recording.program;
  program.calls.reserve(rank.calls.size());
  for (size_t index = 0; index < rank.calls.size(); ++index) {
    const HostCall& from = rank.calls[index];
    const Op op = from.fields.op.value_or(Op::kBarrier);
    program.calls.push_back(ToCall(from, op, recording.groups[slots[index]], program));
    program.calls.back().group_slot = slots[index];
  }
  FillImpliedArguments(rank, recording, notes);
  DropSharedCounters(rank, program.calls);
  PlaceWaits(rank, program.calls, notes);
  SetTimes(rank, recording, notes);
  BuildWork(rank, recording);
  recording.blocks = std::move(rank.blocks);
  return recording;
}

}  // namespace commreplay
