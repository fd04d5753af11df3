#include "replay/plan/buffers.h"

#include <algorithm>
#include <map>
#include <span>

#include "replay/plan/memory.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

struct RecordedBuffers {
  bool in_place = false;  // Each holds if it does on any member.
  bool out_of_place = false;
  bool symmetric = false;
};

// Of a rooted op's members, only the root has two buffers.
RecordedBuffers RecordedBuffersOf(const Schedule& schedule, const Operation& operation) {
  RecordedBuffers recorded;
  int32_t position = 0;
  for (const CallRef member : MembersOf(schedule, operation)) {
    const Call& call = CallAt(schedule.trace, member);
    if (call.peer != position++ && HasRoot(call.op)) continue;
    recorded.in_place |= call.buffers == Buffers::kInPlace;
    recorded.out_of_place |= call.buffers == Buffers::kOutOfPlace;
    recorded.symmetric |= call.choice.algorithm == Algorithm::kSymmetric;
  }
  return recorded;
}

bool RunsInPlace(const Call& call, BackendKind backend) {
  const bool on_mpi = backend == BackendKind::kMpi;
  if (call.op == Op::kAllToAll) return on_mpi && !call.splits;
  // MPICH 4.0 crashes in MPI_Reduce if any other root is in place.
  if (call.op == Op::kReduce) return !on_mpi || call.peer == 0;
  return !HasPeer(call.op);
}

// Only these have symmetric kernels, or use NVLS on the buffers themselves. Either takes the same
// offsets on all members.
bool GainsFromPool(Op op) {
  return op == Op::kAllReduce || op == Op::kAllGather || op == Op::kReduceScatter;
}

}  // namespace

std::vector<BufferChoice> ChooseBuffers(const Schedule& schedule, const ReplayOptions& options,
                                        Notes& notes) {
  const RegisteredBuffers registered =
      options.backend == BackendKind::kNccl ? options.registered_buffers : RegisteredBuffers::kNone;
  std::vector<BufferChoice> choices(schedule.operations.size());
  int64_t moved_apart = 0;
  for (OperationId id = 0; id < std::ssize(choices); ++id) {
    const Operation& operation = schedule.operations[id];
    const Call& call = CallAt(schedule.trace, MembersOf(schedule, operation).front());
    if (schedule.KeptNs(id) || IsPointToPoint(call.op)) continue;
    const RecordedBuffers recorded = RecordedBuffersOf(schedule, operation);
    BufferChoice& choice = choices[id];
    if (recorded.out_of_place || (recorded.in_place && !RunsInPlace(call, options.backend))) {
      choice.buffers = Buffers::kOutOfPlace;
      moved_apart += recorded.in_place ? 1 : 0;
    } else if (recorded.in_place) {
      choice.buffers = Buffers::kInPlace;
    }
    const bool is_registered = registered == RegisteredBuffers::kAll ||
                               (registered == RegisteredBuffers::kAsRecorded && recorded.symmetric);
    choice.pooled =
        is_registered && GainsFromPool(call.op) && operation.member_count > 1 && Bytes(call) != 0;
  }
  notes.Add(NoteId::kIssuedOutOfPlace,
            "Some operations that were in place were issued out of place, since their members "
            "differ or the back end cannot run them in place.",
            moved_apart);
  return choices;
}

void SizePools(const Schedule& schedule, const LaunchesByRank& launches,
               const std::vector<BufferChoice>& choices, Communicators& communicators) {
  std::map<int32_t, int64_t> needed_bytes;  // By Membership::id.
  for (int32_t rank = 0; rank < std::ssize(launches); ++rank) {
    for (const Launch& launch : launches[rank]) {
      std::map<int32_t, std::vector<int64_t>> calls_bytes;
      for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
        const OperationId id = schedule.operation_of[rank][index];
        if (!choices[id].pooled) continue;
        const Call& call = CallAt(schedule.trace, {rank, index});
        calls_bytes[communicators.of_operation[id]].push_back(
            RoomBytes(*call.in_bytes, *call.out_bytes, choices[id].buffers == Buffers::kInPlace));
      }
      for (const auto& [id, bytes] : calls_bytes) {
        needed_bytes[id] = std::max(needed_bytes[id], PoolBytesFor(bytes));
      }
    }
  }
  for (std::vector<Membership>& of_rank : communicators.of_rank) {
    for (Membership& own : of_rank) own.pool_bytes = needed_bytes[own.id];
  }
}

}  // namespace commreplay
