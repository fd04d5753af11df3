#include "replay/plan/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "replay/plan/alignment.h"
#include "replay/plan/windows.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/compute/infer.h"
#include "trace/compute/play.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

// Neither library reduces these types. The first two rules are PyTorch's.
Arithmetic WithPlainType(Arithmetic wanted) {
  switch (wanted.dtype) {
    case Dtype::kBool:
      return {Dtype::kUint8,
              wanted.reduction == Reduction::kSum ? Reduction::kMax : wanted.reduction};
    case Dtype::kComplex64:
      return {Dtype::kFloat32, wanted.reduction};
    case Dtype::kComplex128:
      return {Dtype::kFloat64, wanted.reduction};
    case Dtype::kUnknown:
      return {Dtype::kUint8, wanted.reduction};
    default:
      return wanted;
  }
}

Arithmetic ArithmeticOf(const Call& call, const Planner::Substitute& substitute) {
  if (call.op == Op::kBarrier) return {Dtype::kFloat32, Reduction::kSum};
  return Reduces(call.op) ? substitute(WithPlainType({call.dtype, call.reduction})) : Arithmetic{};
}

void NoteStandIns(const Schedule& schedule, const ReplayOptions& options, Notes& notes) {
  std::map<Library, int64_t> counts;
  int64_t unsized = 0;
  for (OperationId id = 0; id < std::ssize(schedule.operations); ++id) {
    const Call& call = CallAt(schedule.trace, MembersOf(schedule, schedule.operations[id]).front());
    if (schedule.KeptNs(id)) {
      ++unsized;
    } else if (BypassesNccl(call.library)) {
      ++counts[call.library];
    }
  }
  for (const auto& [library, count] : counts) {
    notes.Add(NoteId::kNcclStandsIn,
              fmt::format("{} stands in for {}, whose times may differ.",
                          options.backend == BackendKind::kMpi ? "MPI" : "NCCL", Describe(library)),
              count);
  }
  notes.Add(NoteId::kUnsizedCallsKeepTime,
            "A call without a size stood still for its recorded time, and then met its members in "
            "a barrier or an empty message, whose latency its time includes.",
            unsized);
}

}  // namespace

Planner::Planner(const Schedule& schedule, const ReplayOptions& options,
                 const Substitute& substitute, Notes& notes)
    : schedule_(schedule),
      options_(options),
      exclusive_(schedule.operations.size(), true),
      aligned_(schedule.operations.size(), false) {
  if (options.cuda_graph && schedule.has_unsized_calls()) {
    throw Error(
        "some calls have no size, and a CUDA graph cannot keep their recorded times; leave out "
        "--cuda-graph, or record the sizes");
  }
  for (const RankTrace& rank : schedule.trace.ranks) {
    launches_.push_back(Launches(schedule.trace.programs[rank.program]));
  }
  if (options.coalesce) CoalesceBatches(schedule, options.calls_per_batch, launches_, notes);
  if (options.mode == Mode::kPaced) {
    CautionOnPacing(schedule.trace, notes);
    ReduceWork();
  }
  if (options.mode == Mode::kDrained) {
    for (std::vector<Launch>& launches : launches_) MakeSerial(launches);
    aligned_ = FindAlignable(schedule, launches_);
    notes.Add(NoteId::kMembersNotAligned,
              "Some operations were started without aligning their members, which coalesce their "
              "calls differently; their times include waiting.",
              std::count(aligned_.begin(), aligned_.end(), false));
  }
  communicators_ = AssignCommunicators(schedule, FindOverlaps());
  ChooseArithmetic(substitute, notes);
  buffers_ = ChooseBuffers(schedule, options, notes);
  has_pools_ = std::ranges::any_of(buffers_, &BufferChoice::pooled);
  if (has_pools_) SizePools(schedule, launches_, buffers_, communicators_);
  CutWindows();
  NoteStandIns(schedule, options, notes);
}

// Meetings keep hosts' time out of calls and batches, and would only add to a pass that is timed
// whole. Where hosts keep calls' recorded times, they would make each wait for the others'.
void Planner::CutWindows() {
  if (options_.backend == BackendKind::kNccl && options_.mode == Mode::kChained &&
      !options_.cuda_graph && (options_.time_calls || options_.calls_per_batch > 0) &&
      !schedule_.has_unsized_calls()) {
    window_ends_ = CutIntoWindows(schedule_, launches_);
    return;
  }
  for (const std::vector<Launch>& launches : launches_) {
    window_ends_.push_back({static_cast<int32_t>(launches.size())});
  }
}

void Planner::ReduceWork() {
  const Trace& trace = schedule_.trace;
  const auto has_kernels = [](const WorkGraph& graph) {
    return std::ranges::any_of(graph.activities, IsKernel);
  };
  if (options_.runs_products && std::ranges::none_of(trace.work, has_kernels)) {
    throw Error(
        "--compute gemm needs the times of the compute, which the trace lacks; record the job with "
        "PyTorch's profiler, with both CPU and CUDA activities");
  }
  work_starts_ns_ = WorkStartsNs(trace);
  std::map<std::tuple<int32_t, int32_t, int32_t>, int32_t> indices;
  for (const RankTrace& rank : trace.ranks) {
    std::vector<Launch>& launches = launches_[rank.rank];
    // Ranks with one program may have their batches cut in different places.
    const auto [entry, is_new] = indices.try_emplace(
        {*rank.work, rank.program, options_.coalesce ? rank.rank : 0}, pacings_.size());
    if (is_new) pacings_.push_back(PacingOf(trace.work[*rank.work], launches));
    if (is_new && options_.runs_products) {
      kernel_pacings_.push_back(KernelPacingOf(trace.work[*rank.work]));
    }
    pacing_of_rank_.push_back(entry->second);
    AwaitAsPaced(pacings_[entry->second], launches);
  }
}

std::vector<bool> Planner::FindOverlaps() {
  std::vector<bool> overlaps(schedule_.operations.size(), false);
  std::vector<bool> is_lone_message(schedule_.operations.size(), true);
  for (int32_t rank = 0; rank < std::ssize(launches_); ++rank) {
    const BusyPeriods busy = FindBusyPeriods(launches_[rank]);
    for (int32_t index = 0; index < std::ssize(launches_[rank]); ++index) {
      const Launch& launch = launches_[rank][index];
      const bool alone = busy.periods[busy.of_launch[index]].alone;
      const bool is_single = launch.end_call - launch.first_call == 1;
      streams_overlap_ |= !alone;
      for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
        const OperationId operation = schedule_.operation_of[rank][call];
        if (!alone) overlaps[operation] = true;
        if (!alone || !is_single) exclusive_[operation] = false;
        if (!is_single || !IsPointToPoint(CallAt(schedule_.trace, {rank, call}).op)) {
          is_lone_message[operation] = false;
        }
      }
    }
  }
  for (size_t operation = 0; operation < overlaps.size(); ++operation) {
    overlaps[operation] = overlaps[operation] && is_lone_message[operation];
  }
  return overlaps;
}

void Planner::ChooseArithmetic(const Substitute& substitute, Notes& notes) {
  const Call barrier{.op = Op::kBarrier};  // What a collective without a size is issued as.
  for (OperationId id = 0; id < std::ssize(schedule_.operations); ++id) {
    const CallRef first = MembersOf(schedule_, schedule_.operations[id]).front();
    const Call& recorded = CallAt(schedule_.trace, first);
    const Call& call = schedule_.KeptNs(id) && !IsPointToPoint(recorded.op) ? barrier : recorded;
    const Arithmetic issued = arithmetic_.emplace_back(ArithmeticOf(call, substitute));
    if (!Reduces(call.op) || issued == Arithmetic{call.dtype, call.reduction}) continue;
    notes.Add(NoteId::kReductionSubstituted,
              fmt::format("The back end has no {} of {}; it was issued as the {} of {}, on as many "
                          "bytes.",
                          Name(call.reduction), Name(call.dtype), Name(issued.reduction),
                          Name(issued.dtype)));
  }
}

RankAssignment Planner::AssignmentOf(int32_t rank) const {
  RankAssignment assignment{.rounds = communicators_.rounds,
                            .communicators_overlap = streams_overlap_ && communicators_.rounds > 1,
                            .has_pools = has_pools_,
                            .communicators = communicators_.of_rank[rank],
                            .window_ends = window_ends_[rank]};
  std::map<int32_t, int32_t> index_of_id;
  for (const Membership& own : assignment.communicators)
    index_of_id.emplace(own.id, index_of_id.size());
  assignment.operations.reserve(schedule_.operation_of[rank].size());
  for (const OperationId operation : schedule_.operation_of[rank]) {
    if (const Maybe<int64_t> kept_ns = schedule_.KeptNs(operation)) {
      assignment.unsized_calls.push_back(
          {static_cast<int32_t>(assignment.operations.size()), *kept_ns});
    }
    assignment.operations.push_back(
        {.operation = operation,
         .communicator = index_of_id.at(communicators_.of_operation[operation]),
         .arithmetic = arithmetic_[operation],
         .buffers = buffers_[operation].buffers,
         .exclusive = exclusive_[operation],
         .aligned = aligned_[operation],
         .pooled = buffers_[operation].pooled});
  }
  if (options_.coalesce) assignment.merged_launches = launches_[rank];
  if (options_.mode == Mode::kPaced) {
    const int64_t start_ns = work_starts_ns_[rank];
    assignment.work = {pacings_[pacing_of_rank_[rank]], start_ns,
                       RecordedStartsNs(schedule_.trace.ranks[rank], start_ns, launches_[rank])};
    if (options_.runs_products) assignment.work->kernels = kernel_pacings_[pacing_of_rank_[rank]];
  }
  return assignment;
}

}  // namespace commreplay
