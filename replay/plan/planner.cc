#include "replay/plan/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "replay/plan/alignment.h"
#include "trace/base/note_ids.h"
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

}  // namespace

Planner::Planner(const Schedule& schedule, const ReplayOptions& options,
                 const Substitute& substitute, Notes& notes)
    : schedule_(schedule),
      options_(options),
      origin_ns_(PacingOriginNs(schedule.trace)),
      exclusive_(schedule.operations.size(), true),
      aligned_(schedule.operations.size(), false) {
  for (const RankTrace& rank : schedule.trace.ranks) {
    launches_.push_back(Launches(schedule.trace.programs[rank.program]));
  }
  if (options.coalesce) CoalesceBatches(schedule, options.calls_per_batch, launches_, notes);
  if (options.mode == Mode::kPaced) CautionOnPacing(schedule.trace, notes);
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
      // A paced rank computes while its call is in flight.
      const bool rank_is_idle = options_.mode != Mode::kPaced || launch.awaited_before == index + 1;
      streams_overlap_ |= !alone;
      for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
        const OperationId operation = schedule_.operation_of[rank][call];
        if (!alone) overlaps[operation] = true;
        if (!alone || !is_single || !rank_is_idle) exclusive_[operation] = false;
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
  for (const Operation& operation : schedule_.operations) {
    const Call& call = CallAt(schedule_.trace, MembersOf(schedule_, operation).front());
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
                            .communicators = communicators_.of_rank[rank],
                            .origin_ns = origin_ns_};
  std::map<int32_t, int32_t> index_of_id;
  for (const Membership& own : assignment.communicators)
    index_of_id.emplace(own.id, index_of_id.size());
  assignment.operations.reserve(schedule_.operation_of[rank].size());
  for (const OperationId operation : schedule_.operation_of[rank]) {
    assignment.operations.push_back(
        {.operation = operation,
         .communicator = index_of_id.at(communicators_.of_operation[operation]),
         .arithmetic = arithmetic_[operation],
         .exclusive = exclusive_[operation],
         .aligned = aligned_[operation]});
  }
  if (options_.coalesce) assignment.merged_launches = launches_[rank];
  return assignment;
}

}  // namespace commreplay
