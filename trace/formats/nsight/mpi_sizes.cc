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
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

// Of the two readings, one may not be whole bytes or, for a reduction, not whole ints or floats.
Buffers BuffersOfSum(Op op, int64_t sum_bytes, int32_t members) {
  if (members == 1) return Buffers::kUnknown;
  for (const int64_t unit : {1, Reduces(op) ? 4 : 1}) {
    const bool fits_all = sum_bytes % (unit * members) == 0;
    const bool fits_others = sum_bytes % (unit * (members - 1)) == 0;
    if (fits_all != fits_others) return fits_all ? Buffers::kOutOfPlace : Buffers::kInPlace;
  }
  return Buffers::kUnknown;
}

void SetRootedSize(const MpiArguments& arguments, Maybe<int32_t> members, Call& call) {
  const bool receives_share = call.op == Op::kBroadcast || call.op == Op::kScatter;
  Maybe<int64_t> share = receives_share ? arguments.received_bytes : arguments.size_bytes;
  const Maybe<int64_t> sum = receives_share ? arguments.size_bytes : arguments.received_bytes;
  if (share.value_or(0) == 0 && sum.value_or(0) > 0) {
    if (members.value_or(1) == 1) return;
    const bool is_in_place = call.op != Op::kBroadcast;
    share = *sum / (*members - (is_in_place ? 1 : 0));
    if (is_in_place) call.buffers = Buffers::kInPlace;
  }
  // A collective's size of zero is exported as NULL.
  if (share || call.peer) SetShare(call, share.value_or(0), members);
}

// Only the totals are known, and those describe any of these ops as an uneven all_to_all.
void SetUnevenSize(const MpiArguments& arguments, Call& call, Notes& notes) {
  notes.Add(NoteId::kUnevenAsAllToAll,
            "MPI_Allgatherv, Gatherv, Scatterv and Reduce_scatter count as uneven all_to_alls "
            "with the same totals.",
            call.op == Op::kAllToAll ? 0 : 1);
  call.op = Op::kAllToAll;
  call.peer = {};
  if (!arguments.size_bytes && !arguments.received_bytes) return;
  call.in_bytes = arguments.size_bytes.value_or(0);
  call.out_bytes = arguments.received_bytes.value_or(0);
}

void SetSize(const MpiArguments& arguments, Maybe<int32_t> members, Call& call, Notes& notes) {
  if (call.op == Op::kBarrier) return;
  if (arguments.is_uneven) {
    SetUnevenSize(arguments, call, notes);
  } else if (IsPointToPoint(call.op)) {
    if (arguments.size_bytes) SetBuffers(call, *arguments.size_bytes, 1);
  } else if (HasRoot(call.op)) {
    SetRootedSize(arguments, members, call);
  } else if (arguments.size_bytes && members) {
    call.buffers = BuffersOfSum(call.op, *arguments.size_bytes, *members);
    const bool is_in_place = call.buffers == Buffers::kInPlace;
    SetBuffers(call, *arguments.size_bytes / (*members - (is_in_place ? 1 : 0)), *members);
    notes.Add(NoteId::kOutOfPlaceAssumed,
              "Nsight does not record MPI_IN_PLACE, which it counts differently. Calls that fit "
              "both are taken not to use it; one on n ranks that does is n/(n-1) times as large.",
              call.buffers == Buffers::kUnknown && *members > 1 && Bytes(call) != 0 ? 1 : 0);
  }
}

// The sends to one member of one group, and that member's receives.
struct Inbox {
  struct Transfer {
    Call* call = nullptr;
    const MpiArguments* arguments = nullptr;
    int32_t position = 0;
  };

  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
};

// Matches as MPI does, by source and tag. Our transfers pair in order whatever their tags, so each
// source's sizes then go to its receives in the order of sending.
void Deliver(Inbox& inbox, bool all_senders_recorded, int64_t& unresolved) {
  constexpr int64_t kAny = -1;
  std::ranges::stable_sort(inbox.sends, {},
                           [](const Inbox::Transfer& send) { return send.arguments->issued_ns; });
  std::map<std::pair<int64_t, int64_t>, std::deque<size_t>> queues;  // By source and tag.
  for (size_t index = 0; index < inbox.sends.size(); ++index) {
    const Inbox::Transfer& send = inbox.sends[index];
    for (const int64_t source : {int64_t{send.position}, kAny}) {
      for (const int64_t tag : {send.arguments->tag.value_or(0), kAny}) {
        queues[{source, tag}].push_back(index);
      }
    }
  }
  std::vector<bool> taken(inbox.sends.size());
  std::map<int32_t, std::deque<Call*>> matched;  // By source.
  for (const Inbox::Transfer& receive : inbox.receives) {
    Call& call = *receive.call;
    auto& queue = queues[{call.peer ? *call.peer : kAny, receive.arguments->tag.value_or(kAny)}];
    while (!queue.empty() && taken[queue.front()]) queue.pop_front();
    const bool fits =
        !queue.empty() && (call.peer || all_senders_recorded) &&
        inbox.sends[queue.front()].call->in_bytes.value_or(0) <= call.out_bytes.value_or(0);
    if (!fits) {
      unresolved += receive.arguments->size_is_capacity ? 1 : 0;
      continue;
    }
    taken[queue.front()] = true;
    call.peer = inbox.sends[queue.front()].position;
    matched[*call.peer].push_back(&call);
  }
  for (size_t index = 0; index < inbox.sends.size(); ++index) {
    if (!taken[index]) continue;
    std::deque<Call*>& receives = matched[inbox.sends[index].position];
    if (const Maybe<int64_t> bytes = inbox.sends[index].call->in_bytes)
      receives.front()->out_bytes = bytes;
    receives.pop_front();
  }
}

Maybe<int32_t> OwnPosition(const RankRecording& rank, int32_t slot, const ResolvedJob& job) {
  const Group& group = rank.groups[slot];
  if (const Maybe<int32_t> position = HintsOf(rank, slot).position) return position;
  if (!group.members.empty()) return PositionInGroup(group, *rank.rank);
  return SizeOf(group, job).value_or(job.size) == job.size ? rank.rank : Maybe<int32_t>();
}

void ResolveReceives(Recording& recording, std::span<const MpiArguments> arguments,
                     const ResolvedJob& job) {
  // By the group's name and first member, and the receiver's position.
  std::map<std::tuple<std::string_view, int32_t, int32_t>, Inbox> inboxes;
  auto next = arguments.begin();
  for (RankRecording& rank : recording.ranks) {
    for (Call& call : rank.program.calls) {
      const MpiArguments& own = *next++;
      if (!IsPointToPoint(call.op)) continue;
      const Group& group = rank.groups[call.group_slot];
      const Maybe<int32_t> position = OwnPosition(rank, call.group_slot, job);
      const bool sends = call.op == Op::kSend;
      if (!position || (sends && !call.peer)) continue;
      const int32_t first = group.size == 1         ? *rank.rank
                            : group.members.empty() ? 0
                                                    : group.members[0];
      Inbox& inbox = inboxes[{group.name, first, sends ? *call.peer : *position}];
      std::vector<Inbox::Transfer>& side = sends ? inbox.sends : inbox.receives;
      side.push_back({&call, &own, *position});
    }
  }
  int64_t unresolved = 0;
  for (auto& [key, inbox] : inboxes)
    Deliver(inbox, std::ssize(recording.ranks) == job.size, unresolved);
  recording.notes.Add(NoteId::kReceivesFillBuffers,
                      "Non-blocking receives whose send was not recorded are taken to fill their "
                      "buffers.",
                      unresolved);
}

}  // namespace

void SetMpiSizes(Recording& recording, std::span<const MpiArguments> arguments,
                 const ResolvedJob& job) {
  auto next = arguments.begin();
  for (RankRecording& rank : recording.ranks) {
    try {
      for (Call& call : rank.program.calls) {
        const MpiArguments& own = *next++;
        SetSize(own, SizeOf(rank.groups[call.group_slot], job), call, recording.notes);
      }
    } catch (const Error& error) {
      throw Error("{}: {}", rank.path, error.what());
    }
  }
  ResolveReceives(recording, arguments, job);
}

}  // namespace commreplay
