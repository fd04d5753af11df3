// Nsight counts a collective's bytes once for each member that they go to or come from. With
// MPI_IN_PLACE it leaves the caller out, and does not say so. For shares of B bytes on n ranks:
//
//                                        size      recvSize    in place
//   Allreduce, Allgather, Alltoall,
//   Reduce_scatter_block                 nB        nB          both (n-1)B
//   Bcast                                root: nB  B
//   Reduce, Gather                       B         root: nB    root: none and (n-1)B
//   Scatter                              root: nB  B           root: (n-1)B and none
//
// Where shares differ, with B the caller's own and T the total of all:
//
//   Allgatherv                           nB        T           (n-1)B and T-B
//   Reduce_scatter                       T         nB          T less one element, and (n-1)B
//   Alltoallv                            sent      received    both without its own share
//
// Each call chooses for itself and no type is recorded, so neither the job's other calls nor the
// roundness of a size prove anything. A call has a size only if one reading alone is possible, or
// if it is so small that both take the same time.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

using mpi_recording::Function;

// A call whose row does not show whether it was in place.
struct Member {
  int64_t sent_bytes = 0;
  int64_t received_bytes = 0;
  Call* call = nullptr;
};

// The calls that are known to belong to one operation: any number of its members.
struct Collective {
  Function function{};
  int32_t group_size = 0;
  std::vector<Member> members;

  [[nodiscard]] bool is_complete() const { return std::ssize(members) == group_size; }
};

bool IsVector(Function function) { return function >= Function::kGatherv; }

bool HidesInPlace(Function function) {
  return function == Function::kAllreduce || function >= Function::kAllgatherv ||
         function == Function::kAllgather || function == Function::kAlltoall ||
         function == Function::kReduceScatterBlock;
}

void NoteUnknownSize(Notes& notes) {
  notes.Add(NoteId::kInPlaceUnknown,
            "Nsight counts bytes differently with MPI_IN_PLACE, and does not record it, so "
            "calls that fit both counts have no size; `commreplay record` gives it.");
}

// Unknown if it is not whole bytes.
Maybe<int64_t> ShareOfSum(int64_t sum_bytes, int32_t group_size, Buffers buffers) {
  const int32_t counted = group_size - (buffers == Buffers::kInPlace ? 1 : 0);
  return counted > 0 && sum_bytes % counted == 0 ? sum_bytes / counted : Maybe<int64_t>();
}

// The only share that gives every member's sum. MPI wants all members in place or none, but
// libraries accept a mixture, whose two sums then tell the share.
Maybe<int64_t> OnlyShare(std::span<const Member> members, int32_t group_size) {
  const auto shares_of = [&](const Member& member) {
    return std::pair(ShareOfSum(member.sent_bytes, group_size, Buffers::kOutOfPlace),
                     ShareOfSum(member.sent_bytes, group_size, Buffers::kInPlace));
  };
  const auto fits = [&](Maybe<int64_t> share) {
    return share && std::ranges::all_of(members, [&](const Member& member) {
             const auto [out_of_place, in_place] = shares_of(member);
             return share == out_of_place || share == in_place;
           });
  };
  const auto [first, second] = shares_of(members.front());
  if (first == second || !fits(second)) return fits(first) ? first : Maybe<int64_t>();
  return fits(first) ? Maybe<int64_t>() : second;
}

void SetShare(const Member& member, int64_t share_bytes, int32_t group_size) {
  SetBuffers(*member.call, share_bytes, group_size);
  if (share_bytes == 0) return;
  member.call->buffers =
      share_bytes * group_size == member.sent_bytes ? Buffers::kOutOfPlace : Buffers::kInPlace;
}

// Of Allgatherv and Reduce_scatter: the caller's share, and what its row gives for the total.
struct VectorRow {
  Maybe<int64_t> share_bytes;
  int64_t total_bytes = 0;
};

VectorRow ReadRow(const Collective& collective, const Member& member, Buffers buffers) {
  if (collective.function == Function::kReduceScatter) {
    return {ShareOfSum(member.received_bytes, collective.group_size, buffers), member.sent_bytes};
  }
  const Maybe<int64_t> share = ShareOfSum(member.sent_bytes, collective.group_size, buffers);
  return {share, member.received_bytes + (buffers == Buffers::kInPlace ? share.value_or(0) : 0)};
}

int64_t SumOfShares(const Collective& collective, Buffers buffers) {
  int64_t sum_bytes = 0;
  for (const Member& member : collective.members) {
    sum_bytes += ReadRow(collective, member, buffers).share_bytes.value_or(0);
  }
  return sum_bytes;
}

bool LacksAnElement(const Collective& collective, Buffers buffers) {
  return collective.function == Function::kReduceScatter && buffers == Buffers::kInPlace;
}

bool Fits(const Collective& collective, Buffers buffers) {
  const int64_t total_bytes = ReadRow(collective, collective.members.front(), buffers).total_bytes;
  int64_t element_bytes = 1;
  if (collective.is_complete()) {
    const int64_t missing_bytes = SumOfShares(collective, buffers) - total_bytes;
    if (LacksAnElement(collective, buffers) ? missing_bytes <= 0 : missing_bytes != 0) return false;
    element_bytes = std::max(element_bytes, missing_bytes);
  }
  return std::ranges::all_of(collective.members, [&](const Member& member) {
    const VectorRow row = ReadRow(collective, member, buffers);
    return row.share_bytes && *row.share_bytes % element_bytes == 0 &&
           row.total_bytes == total_bytes;
  });
}

Buffers BuffersOfVector(const Collective& collective) {
  if (collective.group_size == 1) return Buffers::kOutOfPlace;
  if (collective.function == Function::kAlltoallv) {
    // In place, a rank sends as much as it receives.
    const auto differs = [](const Member& one) { return one.sent_bytes != one.received_bytes; };
    return std::ranges::any_of(collective.members, differs) ? Buffers::kOutOfPlace
                                                            : Buffers::kUnknown;
  }
  const bool out_of_place = Fits(collective, Buffers::kOutOfPlace);
  if (out_of_place == Fits(collective, Buffers::kInPlace)) return Buffers::kUnknown;
  return out_of_place ? Buffers::kOutOfPlace : Buffers::kInPlace;
}

// An all_to_all's totals hold the rank's own share, so that is put back.
void SetVectorSizes(const Collective& collective, Notes& notes) {
  const Buffers buffers = BuffersOfVector(collective);
  const bool lacks_element = LacksAnElement(collective, buffers);
  const int64_t sum_bytes = lacks_element ? SumOfShares(collective, buffers) : 0;
  for (const Member& member : collective.members) {
    Call& call = *member.call;
    if (buffers == Buffers::kUnknown || (lacks_element && !collective.is_complete())) {
      NoteUnknownSize(notes);
      continue;
    }
    const int64_t own_bytes =
        buffers == Buffers::kInPlace ? *ReadRow(collective, member, buffers).share_bytes : 0;
    call.in_bytes = lacks_element ? sum_bytes : member.sent_bytes + own_bytes;
    call.out_bytes = member.received_bytes + own_bytes;
  }
}

void SetRootedSize(const CapturedMpiCall& arguments, Maybe<int32_t> members, Call& call,
                   Notes& notes) {
  const bool receives_share = call.op == Op::kBroadcast || call.op == Op::kScatter;
  Maybe<int64_t> share = receives_share ? arguments.received_bytes : arguments.size_bytes;
  const Maybe<int64_t> sum = receives_share ? arguments.size_bytes : arguments.received_bytes;
  if (share == 0 && members == 1 && call.op != Op::kBroadcast) return NoteUnknownSize(notes);
  if (share == 0 && sum.value_or(0) > 0) {
    if (members.value_or(1) == 1) return;
    const bool is_in_place = call.op != Op::kBroadcast;
    share = *sum / (*members - (is_in_place ? 1 : 0));
    if (is_in_place) call.buffers = Buffers::kInPlace;
  }
  if (share) SetShare(call, *share, members);
}

// Only the totals are known, and those describe any of these ops as an uneven all_to_all.
void MakeAllToAll(Call& call, Notes& notes) {
  notes.Add(NoteId::kUnevenAsAllToAll,
            "MPI_Allgatherv, Gatherv, Scatterv and Reduce_scatter count as uneven all_to_alls "
            "with the same totals.",
            call.op == Op::kAllToAll ? 0 : 1);
  call.op = Op::kAllToAll;
  call.peer = {};
}

// Of a call whose own row tells it.
void SetSize(const CapturedMpiCall& arguments, Maybe<int32_t> members, Call& call, Notes& notes) {
  if (IsVector(arguments.call.function)) {
    call.in_bytes = arguments.size_bytes;
    call.out_bytes = arguments.received_bytes;
  } else if (IsPointToPoint(call.op)) {
    if (arguments.size_bytes) SetBuffers(call, *arguments.size_bytes, 1);
  } else if (HasRoot(call.op)) {
    SetRootedSize(arguments, members, call, notes);
  }
}

// An Error if one would make a buffer impossible.
bool HasSums(const CapturedMpiCall& arguments, int32_t group_size) {
  const Function function = arguments.call.function;
  const int32_t buffers = function == Function::kAllreduce ? group_size : 1;
  for (const Maybe<int64_t> sum : {arguments.size_bytes, arguments.received_bytes}) {
    if (sum && (*sum < 0 || *sum / buffers > kMaxMessageBytes)) {
      throw Error("a collective of {} bytes is impossible; a buffer holds 0 to {}", *sum,
                  FormatBytes(kMaxMessageBytes));
    }
  }
  return arguments.size_bytes && (arguments.received_bytes || !IsVector(function));
}

// Sets the sizes that a row tells alone, and joins the other calls into their operations.
class SizeReader {
 public:
  SizeReader(const ResolvedJob& job, Notes& notes) : job_(job), notes_(notes) {}

  void AddRank(const CapturedMpi& captured, RankRecording& rank) {
    std::vector<int64_t> counts(rank.groups.size());
    auto next = captured.calls.begin();
    for (Call& call : rank.program.calls) {
      const CapturedMpiCall& arguments = *next++;
      const Function function = arguments.call.function;
      const Group& group = rank.groups[call.group_slot];
      const Maybe<int32_t> size = SizeOf(group, job_);
      if (IsVector(function)) MakeAllToAll(call, notes_);
      if (!HidesInPlace(function)) {
        SetSize(arguments, size, call, notes_);
        continue;
      }
      const int64_t number = counts[call.group_slot]++;
      if (!size || !HasSums(arguments, *size)) continue;
      const Member member{*arguments.size_bytes, arguments.received_bytes.value_or(0), &call};
      // Members' calls have the same numbers only if their captures hold all from the start.
      if (!captured.has_initialized || size == 1 || (group.members.empty() && size != job_.size)) {
        SetSizes({function, *size, {member}});
        continue;
      }
      const int32_t first = group.members.empty() ? 0 : group.members.front();
      collectives_[{group.name, first, *size, function}]
          .try_emplace(number, Collective{function, *size})
          .first->second.members.push_back(member);
    }
  }

  void Finish() {
    for (const auto& [key, of_group] : collectives_) {
      for (const auto& [number, collective] : of_group) SetSizes(collective);
    }
    for (const auto& [member, group_size] : undecided_) SetUndecidedSize(member, group_size);
  }

 private:
  void SetSizes(const Collective& collective) {
    // In place on one rank, any share gives a sum of zero.
    if (collective.group_size == 1 && collective.members.front().received_bytes == 0) {
      NoteUnknownSize(notes_);
    } else if (IsVector(collective.function)) {
      SetVectorSizes(collective, notes_);
    } else {
      SetEvenSizes(collective);
    }
  }

  void SetEvenSizes(const Collective& collective) {
    const int32_t size = collective.group_size;
    const Maybe<int64_t> common = OnlyShare(collective.members, size);
    for (const Member& member : collective.members) {
      if (const Maybe<int64_t> share = common ? common : OnlyShare({&member, 1}, size)) {
        SetShare(member, *share, size);
        if (*share > 0 && size > 1) shown_[member.call->op].insert(member.call->buffers);
      } else {
        undecided_.emplace_back(member, size);
      }
    }
  }

  // Left without a size, a job's many small calls would keep it from a dry run.
  void SetUndecidedSize(const Member& member, int32_t group_size) {
    constexpr int64_t kMostAssumedBytes = 64;
    const Maybe<int64_t> share = ShareOfSum(member.sent_bytes, group_size, Buffers::kOutOfPlace);
    if (!share || *share > kMostAssumedBytes ||
        shown_[member.call->op] != std::set{Buffers::kOutOfPlace}) {
      return NoteUnknownSize(notes_);
    }
    SetBuffers(*member.call, *share, group_size);
    notes_.Add(NoteId::kInPlaceAssumed,
               "Nsight does not record MPI_IN_PLACE. Calls of up to 64 bytes are taken to be out "
               "of place, as are all other calls of their op that show it.");
  }

  const ResolvedJob& job_;
  Notes& notes_;
  // By the group's name, first member and size and by function; then by the number in the group.
  std::map<std::tuple<std::string, int32_t, int32_t, Function>, std::map<int64_t, Collective>>
      collectives_;
  std::map<Op, std::set<Buffers>> shown_;              // By the calls that fit only one reading.
  std::vector<std::pair<Member, int32_t>> undecided_;  // With their groups' sizes.
};

}  // namespace

void SetMpiSizes(Recording& recording, std::span<const CapturedMpi> captured,
                 const ResolvedJob& job) {
  SizeReader reader(job, recording.notes);
  for (size_t index = 0; index < captured.size(); ++index) {
    try {
      reader.AddRank(captured[index], recording.ranks[index]);
    } catch (const Error& error) {
      throw Error("{}: {}", recording.ranks[index].path, error.what());
    }
  }
  reader.Finish();
}

}  // namespace commreplay
