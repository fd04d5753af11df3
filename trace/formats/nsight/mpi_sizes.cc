// Nsight counts a collective's bytes once for each member that they go to or come from. With
// MPI_IN_PLACE it leaves the caller out, and does not say so. For shares of B bytes on n ranks:
//
//                                        size      recvSize    in place
//   Allreduce, Allgather, Alltoall,
//   Reduce_scatter_block                 nB        nB          both (n-1)B
//   Bcast                                root: nB  B
//   Reduce, Gather                       B         root: nB    root: none and (n-1)B
//   Scatter                              root: nB  B           root: (n-1)B and none

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

// By op: what the calls that fit only one reading do.
using Habits = std::map<Op, std::set<Buffers>>;

// Every member gives the same sum.
bool HasOneSum(const CapturedMpiCall& arguments) {
  using mpi_recording::Function;
  const Function function = arguments.call.function;
  return arguments.size_bytes.value_or(0) > 0 &&
         (function == Function::kAllreduce || function == Function::kAllgather ||
          function == Function::kAlltoall || function == Function::kReduceScatterBlock);
}

// Of the two readings, one may not be whole bytes or, for a reduction, not whole ints or floats.
Buffers BuffersOfSum(Op op, int64_t sum_bytes, int32_t members) {
  if (members == 1) return Buffers::kOutOfPlace;
  for (const int64_t unit : {1, Reduces(op) ? 4 : 1}) {
    const bool fits_all = sum_bytes % (unit * members) == 0;
    const bool fits_others = sum_bytes % (unit * (members - 1)) == 0;
    if (fits_all != fits_others) return fits_all ? Buffers::kOutOfPlace : Buffers::kInPlace;
  }
  return Buffers::kUnknown;
}

int64_t ShareOfSum(int64_t sum_bytes, int32_t members, Buffers buffers) {
  return sum_bytes / (members - (buffers == Buffers::kInPlace ? 1 : 0));
}

// A habit decides, unless only the other reading is a power of two, as few sizes are by chance.
Buffers BuffersByHabit(const std::set<Buffers>& habit, int64_t sum_bytes, int32_t members) {
  if (habit.size() != 1 || sum_bytes % members != 0) return Buffers::kUnknown;
  const Buffers usual = *habit.begin();
  const Buffers other = usual == Buffers::kInPlace ? Buffers::kOutOfPlace : Buffers::kInPlace;
  const auto is_round = [&](Buffers buffers) {
    return std::has_single_bit(static_cast<uint64_t>(ShareOfSum(sum_bytes, members, buffers)));
  };
  return is_round(other) && !is_round(usual) ? Buffers::kUnknown : usual;
}

void SetSizeOfSum(int64_t sum_bytes, int32_t members, const std::set<Buffers>& habit, Call& call,
                  Notes& notes) {
  Buffers buffers = call.buffers = BuffersOfSum(call.op, sum_bytes, members);
  if (buffers == Buffers::kUnknown) {
    buffers = BuffersByHabit(habit, sum_bytes, members);
    if (buffers == Buffers::kUnknown) {
      return notes.Add(
          NoteId::kInPlaceUnknown,
          "Nsight counts bytes differently with MPI_IN_PLACE, and does not record it, so "
          "calls that fit both counts have no size; `commreplay record` gives it.");
    }
    notes.Add(NoteId::kInPlaceAssumed,
              "Nsight counts bytes differently with MPI_IN_PLACE, and does not record it. Calls "
              "that fit both counts are taken to do as all other calls of their op.");
  }
  SetBuffers(call, ShareOfSum(sum_bytes, members, buffers), members);
}

void SetRootedSize(const CapturedMpiCall& arguments, Maybe<int32_t> members, Call& call) {
  const bool receives_share = call.op == Op::kBroadcast || call.op == Op::kScatter;
  Maybe<int64_t> share = receives_share ? arguments.received_bytes : arguments.size_bytes;
  const Maybe<int64_t> sum = receives_share ? arguments.size_bytes : arguments.received_bytes;
  if (share == 0 && sum.value_or(0) > 0) {
    if (members.value_or(1) == 1) return;
    const bool is_in_place = call.op != Op::kBroadcast;
    share = *sum / (*members - (is_in_place ? 1 : 0));
    if (is_in_place) call.buffers = Buffers::kInPlace;
  }
  if (share) SetShare(call, *share, members);
}

// Only the totals are known, and those describe any of these ops as an uneven all_to_all.
void SetUnevenSize(const CapturedMpiCall& arguments, Call& call, Notes& notes) {
  notes.Add(NoteId::kUnevenAsAllToAll,
            "MPI_Allgatherv, Gatherv, Scatterv and Reduce_scatter count as uneven all_to_alls "
            "with the same totals.",
            call.op == Op::kAllToAll ? 0 : 1);
  call.op = Op::kAllToAll;
  call.peer = {};
  call.in_bytes = arguments.size_bytes;
  call.out_bytes = arguments.received_bytes;
}

void SetSize(const CapturedMpiCall& arguments, Maybe<int32_t> members, Habits& habits, Call& call,
             Notes& notes) {
  if (call.op == Op::kBarrier) return;
  if (arguments.call.function >= mpi_recording::Function::kGatherv) {
    SetUnevenSize(arguments, call, notes);
  } else if (IsPointToPoint(call.op)) {
    if (arguments.size_bytes) SetBuffers(call, *arguments.size_bytes, 1);
  } else if (HasRoot(call.op)) {
    SetRootedSize(arguments, members, call);
  } else if (HasOneSum(arguments) && members) {
    SetSizeOfSum(*arguments.size_bytes, *members, habits[call.op], call, notes);
  } else if (arguments.size_bytes == 0) {  // Or a group of one in place, which moves nothing.
    SetBuffers(call, 0, 1);
  }
}

}  // namespace

void SetMpiSizes(Recording& recording, std::span<const CapturedMpi> captured,
                 const ResolvedJob& job) {
  const auto for_each_call = [&](const auto& visit) {
    for (size_t index = 0; index < captured.size(); ++index) {
      RankRecording& rank = recording.ranks[index];
      auto arguments = captured[index].calls.begin();
      try {
        for (Call& call : rank.program.calls) {
          visit(*arguments++, SizeOf(rank.groups[call.group_slot], job), call);
        }
      } catch (const Error& error) {
        throw Error("{}: {}", rank.path, error.what());
      }
    }
  };
  Habits habits;
  for_each_call([&](const CapturedMpiCall& arguments, Maybe<int32_t> members, const Call& call) {
    if (!HasOneSum(arguments) || members.value_or(1) == 1) return;
    const Buffers buffers = BuffersOfSum(call.op, *arguments.size_bytes, *members);
    if (buffers != Buffers::kUnknown) habits[call.op].insert(buffers);
  });
  for_each_call([&](const CapturedMpiCall& arguments, Maybe<int32_t> members, Call& call) {
    SetSize(arguments, members, habits, call, recording.notes);
  });
}

}  // namespace commreplay
