// Hands a capture's MPI calls to the passes of common/mpi, and builds each rank's program and work
// in the order that they find.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/compute/profile/graph.h"
#include "trace/formats/common/mpi/work.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

using mpi_recording::CallOrder;
using mpi_recording::MpiCall;
using mpi_recording::MpiOperation;
using mpi_recording::Process;
using mpi_recording::ProcessWork;
using record::mpi::Run;

// Stands for each member of a group that is not known, so that its calls wait for nobody.
constexpr int32_t kNobody = record::mpi::kMostRanks - 1;

Run RunOf(int32_t first, int32_t count, int32_t stride) {
  return {static_cast<uint64_t>(first), static_cast<uint64_t>(count), stride};
}

std::vector<Run> RunsOf(std::span<const int32_t> members) {
  std::vector<Run> runs;
  for (size_t first = 0, end = 0; first < members.size(); first = end) {
    const int32_t stride = first + 1 < members.size() ? members[first + 1] - members[first] : 0;
    for (++end; end < members.size() && members[end] - members[end - 1] == stride;) ++end;
    runs.push_back(RunOf(members[first], static_cast<int32_t>(end - first), stride));
  }
  return runs;
}

class ProcessBuilder {
 public:
  ProcessBuilder(const Recording& recording, const ResolvedJob& job) : job_(job) {
    for (const RankRecording& rank : recording.ranks) recorded_.insert(*rank.rank);
  }

  Process Build(const RankRecording& rank, const CapturedMpi& captured) {
    Process process{.path = rank.path, .host = rank.host, .rank = *rank.rank};
    if (captured.calls.empty()) return process;
    process.opened_ns = captured.calls.front().call.start_ns;
    std::vector<uint32_t> collectives(rank.groups.size());
    for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
      process.communicators.push_back(CommunicatorOf(rank, slot));
    }
    for (size_t index = 0; index < captured.calls.size(); ++index) {
      const Call& from = rank.program.calls[index];
      MpiCall& call = process.calls.emplace_back(captured.calls[index].call);
      call.communicator = from.group_slot;
      call.bytes = Bytes(from).value_or(0);
      if (IsPointToPoint(from.op)) {
        SetPeer(process, call);
      } else {
        call.sequence = collectives[from.group_slot]++;
      }
    }
    return process;
  }

 private:
  mpi_recording::Communicator CommunicatorOf(const RankRecording& rank, size_t slot) {
    const Group& group = rank.groups[slot];
    const int32_t own = *rank.rank;
    const Maybe<int32_t> size = SizeOf(group, job_);
    const auto id = [&](int32_t first) {
      return ids_.try_emplace({group.name, size.value_or(0), first}, ids_.size()).first->second;
    };
    if (size == 1) return {id(own), 1, 0, {RunOf(own, 1, 0)}};
    if (group.members.empty() && size == job_.size)
      return {id(0), *size, own, {RunOf(0, *size, 1)}};
    if (const auto found = std::ranges::find(group.members, own); found != group.members.end()) {
      return {id(group.members[0]), static_cast<int32_t>(group.members.size()),
              static_cast<int32_t>(found - group.members.begin()), RunsOf(group.members)};
    }
    const int32_t least = std::max(size.value_or(1), HintsOf(rank, slot).least_size);
    return {id(-1 - own), least, 0, {RunOf(kNobody, least, 0)}};
  }

  // A wildcard's message may be from a member that was not recorded, so it pairs with no other's.
  void SetPeer(const Process& process, MpiCall& call) {
    const mpi_recording::Communicator& communicator = process.CommunicatorOf(call);
    if (call.peer.value_or(0) >= communicator.size) {
      throw Error(
          "{}: a message names member {} of a communicator of {}; give the files of one job",
          process.path, *call.peer, communicator.size);
    }
    if (!call.peer) call.peer = AbsentMember(communicator);
    if (!IsSend(call.function)) return;
    call.peer = call.peer.value_or(communicator.position);
    call.tag = call.tag.value_or(0);
  }

  Maybe<int32_t> AbsentMember(const mpi_recording::Communicator& communicator) {
    const auto [entry, is_new] = absent_.try_emplace(communicator.id);
    for (int32_t position = 0; is_new && !entry->second && position < communicator.size;
         ++position) {
      if (!recorded_.contains(MemberAt(communicator, position))) entry->second = position;
    }
    return entry->second;
  }

  const ResolvedJob& job_;
  std::set<int32_t> recorded_;
  // By name, size and first member.
  std::map<std::tuple<std::string, int32_t, int32_t>, uint64_t> ids_;
  std::map<uint64_t, Maybe<int32_t>> absent_;  // By id.
};

// A receive takes the source and the size of its message.
void TakeMessages(std::span<const Process> processes, std::span<const MpiOperation> operations,
                  std::span<RankRecording* const> ranks, Notes& notes) {
  int64_t unresolved = 0;
  for (const MpiOperation& operation : operations) {
    const auto [process, index] = operation.members.back();
    const MpiCall& receive = processes[process].calls[index];
    if (receive.function != mpi_recording::Function::kRecv || !receive.is_replayed) continue;
    if (operation.members.size() == 1) {
      unresolved += receive.is_blocking ? 0 : 1;
      continue;
    }
    const mpi_recording::Member send = operation.members.front();
    Call& call = ranks[process]->program.calls[index];
    call.peer = receive.peer;
    // A blocking receive's size is that of its message already.
    const Maybe<int64_t> sent_bytes = ranks[send.process]->program.calls[send.call].in_bytes;
    if (!receive.is_blocking && sent_bytes.value_or(0) <= call.out_bytes.value_or(0)) {
      call.out_bytes = sent_bytes;
    }
  }
  notes.Add(NoteId::kReceivesFillBuffers,
            "Non-blocking receives whose send was not recorded are taken to fill their buffers.",
            unresolved);
}

// Times count from the capture's start.
std::vector<HostWait> WaitsOf(const Process& process, const ProcessWork& work, int64_t origin_ns) {
  std::map<std::pair<int64_t, int64_t>, std::vector<int32_t>> awaited;  // By the wait's times.
  const auto in_wait_of = [&](const MpiCall& call) -> std::vector<int32_t>& {
    return awaited[{*call.awaited_ns - origin_ns, *call.completed_ns - origin_ns}];
  };
  for (const MpiCall& call : process.calls) {
    if (call.completed_ns) in_wait_of(call);
  }
  for (int32_t place = 0; place < std::ssize(work.awaited_with); ++place) {
    if (const Maybe<int32_t> waiter = work.awaited_with[place]) {
      in_wait_of(process.calls[*waiter]).push_back(place);
    }
  }
  std::vector<HostWait> waits;
  waits.reserve(awaited.size());
  for (auto& [times, places] : awaited)
    waits.push_back({times.first, times.second, std::move(places)});
  return waits;
}

void Reorder(const Process& process, const CapturedMpi& captured, const CallOrder& order,
             const ProcessWork& work, RankRecording& rank, Notes& notes) {
  const std::vector<Call> posted = std::exchange(rank.program.calls, {});
  rank.times.clear();
  std::vector<PlacedCall> calls;
  Maybe<int32_t> step;
  int64_t untimed = 0;
  for (int32_t place = 0; place < std::ssize(order.calls); ++place) {
    const int32_t index = order.calls[place];
    const MpiCall& from = process.calls[index];
    Call& call = rank.program.calls.emplace_back(posted[index]);
    call.coalesced = order.LaunchAt(place);
    call.wait_after = work.wait_after[place];
    // A receive that was posted ahead belongs to the step of its message.
    if (call.step) call.step = step = std::max(*call.step, step.value_or(0));
    CallTime time;
    if (from.completed_ns) time = {from.start_ns, *from.completed_ns - from.start_ns};
    untimed += time.start_ns ? 0 : 1;
    rank.times.push_back(time);
    if (time.start_ns) time.start_ns = *time.start_ns - captured.origin_ns;
    calls.push_back({call, time, captured.calls[index].place});
  }
  notes.Add(NoteId::kUntimedCalls, "Non-blocking calls whose wait was not recorded have no time.",
            untimed);
  if (calls.empty()) return;
  auto [graph, origin_ns] =
      GraphOfCpuCalls(captured.work, calls, WaitsOf(process, work, captured.origin_ns));
  rank.work = std::move(graph);
  rank.work_origin_ns = origin_ns + captured.origin_ns;
}

}  // namespace

void OrderMpiCalls(Recording& recording, std::span<const CapturedMpi> captured,
                   const ResolvedJob& job) {
  if (!HasCalls(recording)) return;
  std::vector<size_t> by_rank(captured.size());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  std::ranges::sort(by_rank, {}, [&](size_t index) { return *recording.ranks[index].rank; });
  ProcessBuilder builder(recording, job);
  std::vector<Process> processes;
  std::vector<RankRecording*> ranks;
  for (const size_t index : by_rank) {
    ranks.push_back(&recording.ranks[index]);
    processes.push_back(builder.Build(*ranks.back(), captured[index]));
  }
  const mpi_recording::Trimming trimming{
      .job_exited = std::ssize(ranks) == job.size &&
                    std::ranges::all_of(captured, &CapturedMpi::has_finalized)};
  const std::vector<MpiOperation> operations = FindOperations(processes, trimming, recording.notes);
  TakeMessages(processes, operations, ranks, recording.notes);
  const auto histories = PlayHistory(processes, operations);
  for (int32_t index = 0; index < std::ssize(processes); ++index) {
    const CallOrder order = OrderCalls(processes[index], histories[index]);
    const ProcessWork work =
        WorkOf(processes, index, operations, histories[index], order, trimming);
    Reorder(processes[index], captured[by_rank[index]], order, work, *ranks[index],
            recording.notes);
  }
}

}  // namespace commreplay
