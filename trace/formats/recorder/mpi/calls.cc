#include "trace/formats/recorder/mpi/calls.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"

namespace commreplay::mpi_recording {
namespace {

// The size of every share that the call knows of, if they are equal.
Maybe<int64_t> EqualShareBytes(const Process& process, const MpiCall& call) {
  if (OpOf(call.function) == Op::kAllToAll) return {};
  if (!call.shares) return call.bytes;
  const std::vector<Share>& shares = process.shares[*call.shares];
  if (shares.empty()) return 0;
  const bool are_equal =
      std::ssize(shares) == process.CommunicatorOf(call).size &&
      std::ranges::all_of(shares, [&](Share share) { return share.bytes == shares[0].bytes; });
  return are_equal ? static_cast<int64_t>(shares[0].bytes) : Maybe<int64_t>();
}

Splits SplitsOf(const Process& process, const MpiCall& call) {
  const Communicator& communicator = process.CommunicatorOf(call);
  Splits splits{std::vector<int64_t>(communicator.size), std::vector<int64_t>(communicator.size)};
  auto& [sent, received] = splits;
  const Op op = OpOf(call.function);
  if (!call.shares) {
    (op == Op::kGather ? sent : received)[*call.peer] = *call.bytes;
    return splits;
  }
  for (const Share share : process.shares[*call.shares]) {
    int64_t& bytes = (share.is_received != 0 ? received : sent)[share.position];
    bytes = std::min(bytes + static_cast<int64_t>(share.bytes), kMaxMessageBytes + 1);
  }
  const int32_t own = communicator.position;
  if (op == Op::kGather) sent[own] = received[own];
  if (op == Op::kScatter) received[own] = sent[own];
  if (op == Op::kAllGather) std::ranges::fill(sent, received[own]);
  if (op == Op::kReduceScatter) std::ranges::fill(received, sent[own]);
  return splits;
}

}  // namespace

CallTranslator::CallTranslator(std::span<const Process> processes,
                               std::span<const MpiOperation> operations, Notes& notes)
    : processes_(processes), operations_(operations), notes_(notes) {
  // A record can stand for a million entries, so a small file may not ask for them without end.
  constexpr int64_t kEntriesPerCall = 1 << 16;
  entries_left_ = int64_t{1} << 22;
  for (const Process& process : processes)
    entries_left_ += std::ssize(process.calls) * kEntriesPerCall;
  entries_left_ = std::min(entries_left_, 4 * kMaxGroupMembers);
}

Call CallTranslator::Translate(const Process& process, const MpiCall& from, RankRecording& rank) {
  if (std::exchange(current_, &process) != &process) {
    slots_.assign(process.communicators.size(), {});
    calls_by_shares_.clear();
  }
  const Communicator& communicator = process.CommunicatorOf(from);
  Call call{
      .op = OpOf(from.function), .dtype = from.dtype, .group_slot = SlotOf(process, from, rank)};
  Maybe<int64_t> share_bytes = from.bytes;
  if (IsCollective(from.function)) call.sequence = from.sequence;
  if (from.function >= Function::kGatherv) {
    const Agreement& agreed = AgreementOf(*from.operation);
    if (!agreed.has_one_dtype) call.dtype = Dtype::kUnknown;
    share_bytes = agreed.equal_share_bytes;
    if (!share_bytes) {
      SetShares(process, from, call, rank.program);
      return call;
    }
  }
  if (from.function == Function::kScan) {
    notes_.Add(NoteId::kMpiOpSubstituted, "An all_reduce stands in for each scan.");
  }
  if (Reduces(call.op)) call.reduction = from.reduction;
  if (HasPeer(call.op) || HasRoot(call.op)) call.peer = from.peer;
  if (share_bytes) SetBuffers(call, *share_bytes, communicator.size);
  call.even = call.op == Op::kAllToAll;
  const bool has_two_buffers = HasRoot(call.op)
                                   ? call.op != Op::kBroadcast && from.peer == communicator.position
                                   : HasInput(call.op) && HasOutput(call.op);
  if (has_two_buffers) call.buffers = from.is_in_place ? Buffers::kInPlace : Buffers::kOutOfPlace;
  return call;
}

const CallTranslator::Agreement& CallTranslator::AgreementOf(int32_t operation) {
  const auto [entry, is_new] = agreements_.try_emplace(operation);
  Agreement& agreed = entry->second;
  if (!is_new) return agreed;
  Dtype dtype = Dtype::kUnknown;
  for (const Member& member : operations_[operation].members) {
    const Process& process = processes_[member.process];
    const MpiCall& call = process.calls[member.call];
    const Maybe<int64_t> bytes = EqualShareBytes(process, call);
    const bool is_first = &member == operations_[operation].members.data();
    agreed.equal_share_bytes =
        is_first || bytes == agreed.equal_share_bytes ? bytes : Maybe<int64_t>();
    if (dtype == Dtype::kUnknown) dtype = call.dtype;
    if (call.dtype != Dtype::kUnknown && call.dtype != dtype) agreed.has_one_dtype = false;
  }
  return agreed;
}

int32_t CallTranslator::SlotOf(const Process& process, const MpiCall& call, RankRecording& rank) {
  Maybe<int32_t>& slot = slots_[*call.communicator];
  if (slot) return *slot;
  const Communicator& communicator = process.CommunicatorOf(call);
  Group group{.name = "world", .size = communicator.size};
  if (communicator.id != 0 || communicator.size != process.world_size) {
    group.name = fmt::format("{:016x}", communicator.id);
    Spend(process, communicator.size);
    group.members = MembersOf(communicator);
  }
  slot = GroupSlot(rank, group);
  return *slot;
}

void CallTranslator::SetShares(const Process& process, const MpiCall& from, Call& call,
                               Program& program) {
  if (from.function != Function::kAlltoallv) {
    notes_.Add(NoteId::kMpiOpSubstituted,
               "An all_to_all of the same bytes stands in for each collective among neighbours, "
               "and for each gather, scatter, all_gather or reduce_scatter with unequal shares.");
  }
  std::vector<uint64_t> key = {
      static_cast<uint64_t>(from.function), static_cast<uint64_t>(*from.communicator),
      static_cast<uint64_t>(*from.peer), static_cast<uint64_t>(*from.bytes)};
  if (from.shares) {
    for (const Share share : process.shares[*from.shares])
      key.push_back(std::bit_cast<uint64_t>(share));
  }
  const auto [known, is_new] = calls_by_shares_.try_emplace(std::move(key));
  if (is_new) {
    Spend(process, int64_t{2} * process.CommunicatorOf(from).size);
    SetSplits(SplitsOf(process, from), known->second, program);
  }
  call.op = Op::kAllToAll;
  call.in_bytes = known->second.in_bytes;
  call.out_bytes = known->second.out_bytes;
  call.splits = known->second.splits;
  if (from.function == Function::kAlltoallv) {
    call.buffers = from.is_in_place ? Buffers::kInPlace : Buffers::kOutOfPlace;
  }
}

void CallTranslator::Spend(const Process& process, int64_t entries) {
  entries_left_ -= entries;
  if (entries_left_ >= 0) return;
  throw Error("{}: the job's groups and vector collectives are too large; record a shorter window",
              process.path);
}

}  // namespace commreplay::mpi_recording
