#include "trace/formats/nccl/log/process.h"

#include <algorithm>
#include <set>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/nccl/calls.h"

namespace commreplay {
namespace {

// By ncclDataType_t and ncclRedOp_t.
constexpr Dtype kDtypes[] = {Dtype::kInt8,     Dtype::kUint8,      Dtype::kInt32,
                             Dtype::kUint32,   Dtype::kInt64,      Dtype::kUint64,
                             Dtype::kFloat16,  Dtype::kFloat32,    Dtype::kFloat64,
                             Dtype::kBfloat16, Dtype::kFloat8E4m3, Dtype::kFloat8E5m2};
constexpr Reduction kReductions[] = {Reduction::kSum, Reduction::kProduct, Reduction::kMax,
                                     Reduction::kMin, Reduction::kAverage};

Call WithArguments(Call call, const CallMessage& message, Maybe<int32_t> group_size, Notes& notes) {
  const Op op = call.op;
  if (message.datatype >= 0 && message.datatype < std::ssize(kDtypes)) {
    call.dtype = kDtypes[message.datatype];
    call.in_bytes = MessageBytes(message.elements, call.dtype);
  } else {
    notes.Add(NoteId::kUnknownDatatype, "Calls with a datatype that is not known have no size.");
  }
  if (Reduces(op)) {
    // Other codes are handles of pre-multiplied sums.
    const bool built_in = message.reduction >= 0 && message.reduction < std::ssize(kReductions);
    call.reduction = built_in ? kReductions[message.reduction] : Reduction::kSum;
  }
  if (HasRoot(op) || IsPointToPoint(op)) {
    if (message.root < 0 || message.root >= group_size.value_or(kMaxRanks)) {
      throw Error("the root or peer {} is not in the communicator", message.root);
    }
    call.peer = static_cast<int32_t>(message.root);
  }
  return call;
}

void SetBuffersFromCount(Call& call, Maybe<int32_t> group_size) {
  if (!call.in_bytes) return;
  if (call.op == Op::kAllToAll && !call.even) {
    // RCCL logs the count of the whole input, or 0 where it has none.
    if (call.in_bytes == 0) call.in_bytes = {};
    return;
  }
  const int64_t share_bytes = *call.in_bytes;
  SetBuffers(call, share_bytes, group_size.value_or(2));
  if (group_size) return;
  if (call.in_bytes != share_bytes) call.in_bytes = {};
  if (call.out_bytes != share_bytes) call.out_bytes = {};
}

// Numbers streams and groups from 0, so that ranks that do the same share a program.
void Renumber(std::span<Call> calls) {
  std::map<int32_t, int32_t> streams;
  int32_t groups = 0;
  for (size_t first = 0, end = 0; first < calls.size(); first = end) {
    const Maybe<int32_t> group = calls[first].coalesced;
    end = first + 1;
    while (group && end < calls.size() && calls[end].coalesced == group) ++end;
    const Maybe<int32_t> number = end - first > 1 ? groups++ : Maybe<int32_t>();
    for (Call& call : calls.subspan(first, end - first)) {
      call.coalesced = number;
      if (!call.stream) continue;
      call.stream = streams.try_emplace(*call.stream, streams.size()).first->second;
    }
  }
}

// A restarted container gives its processes the same host and ids again.
[[noreturn]] void RefuseSecondRun(std::string_view sign) {
  throw Error(
      "a process {} a second time, so the log holds two runs or a copy of one; split it where the "
      "second begins, and give one part",
      sign);
}

}  // namespace

int32_t LoggedProcess::SlotOf(std::string_view communicator) {
  const auto [entry, is_new] = live_.try_emplace(communicator, handles_.size());
  if (is_new) handles_.emplace_back();
  return entry->second;
}

std::string LoggedProcess::IdOf(const CommunicatorMessage& message) const {
  if (message.parent.empty()) return Printable(message.id);
  const auto parent = live_.find(message.parent);
  if (parent == live_.end() || handles_[parent->second].communicator.id.empty()) return {};
  return Printable(fmt::format("{}/{}{}{}", handles_[parent->second].communicator.id,
                               message.split_count, message.split_count.empty() ? "" : ".",
                               message.color));
}

void LoggedProcess::AddVersion(std::string_view text, Notes& notes) {
  if (!versions_.insert(text).second) RefuseSecondRun("prints its NCCL version");
  notes.Add(NoteId::kSeveralRunsInLog,
            "A process prints two NCCL versions. Unless it loads two libraries, the log holds two "
            "runs, whose calls are added together.",
            versions_.size() == 2 ? 1 : 0);
}

void LoggedProcess::AddCommunicator(const CommunicatorMessage& message) {
  using Stage = CommunicatorMessage::Stage;
  // The allocator may have given an old communicator's address to a new one.
  if (message.stage == Stage::kStarts ||
      (message.stage == Stage::kIsReady && handles_[SlotOf(message.communicator)].is_ready)) {
    // The id alone proves nothing: NCCL_COMM_ID, and splits in some versions, repeat it.
    const auto live = live_.find(message.communicator);
    if (live != live_.end() && !message.id.empty() &&
        handles_[live->second].communicator.id == message.id) {
      RefuseSecondRun(fmt::format("initialises commId {}", Printable(message.id)));
    }
    live_.erase(message.communicator);
  }
  Handle& handle = handles_[SlotOf(message.communicator)];
  Communicator& communicator = handle.communicator;
  if (communicator.size.value_or(message.size) != message.size) {
    throw Error("communicator {} has {} ranks here, but had {}", Printable(message.communicator),
                message.size, *communicator.size);
  }
  communicator.size = message.size;
  communicator.position = message.position;
  if (communicator.id.empty()) communicator.id = IdOf(message);
  if (message.device) handle.device = message.device;
  if (!message.bus_id.empty()) handle.bus_id = message.bus_id;
  if (message.stage == Stage::kIsReady) handle.is_ready = true;
  if (message.stage == Stage::kEnds) live_.erase(message.communicator);
}

void LoggedProcess::AddCall(const CallMessage& message, const LogPrefix& prefix, Notes& notes) {
  if (message.is_trace_level && has_info_calls_) return;  // It repeats the line before.
  has_info_calls_ = !message.is_trace_level;
  const std::optional<Call> bare_call = CallOfFunction(message.function, notes);
  if (!bare_call) return;
  const Maybe<int32_t> earlier_size = handles_[SlotOf(message.communicator)].communicator.size;
  if (message.size && earlier_size && message.size != earlier_size) {
    live_.erase(message.communicator);
  }
  const int32_t slot = SlotOf(message.communicator);
  Handle& handle = handles_[slot];
  handle.is_ready = true;
  handle.tagged_device = prefix.device;
  if (message.size) handle.communicator.size = message.size;
  if (!handle.communicator.position) handle.communicator.position = message.position;
  if (!handle.first_launch_count) handle.first_launch_count = message.launch_count;
  if (message.launch_count != handle.first_launch_count) handle.counts_launches = true;
  if (IsPointToPoint(bare_call->op) ||
      message.launch_count.value_or(-1) <= handle.last_launch_count.value_or(-1)) {
    handle.counts_collectives = false;
  }
  if (message.launch_count == 0 && handle.last_launch_count.value_or(0) > 0) {
    notes.Add(NoteId::kSeveralRunsInLog,
              "A communicator's opCount starts over. Unless a new one has its address, the log "
              "holds two runs, whose calls are added together.");
  }
  handle.last_launch_count = message.launch_count;

  Call& call =
      calls_.emplace_back(WithArguments(*bare_call, message, handle.communicator.size, notes));
  call.group_slot = slot;
  if (!message.stream.empty()) {
    call.stream = streams_.try_emplace(message.stream, streams_.size()).first->second;
  }
  if (const OpenGroup& group = groups_by_thread_[prefix.thread]; group.depth > 0) {
    call.coalesced = group.number;
  }
  launch_counts_.push_back(message.launch_count);
}

void LoggedProcess::StartGroup(int64_t thread) {
  OpenGroup& group = groups_by_thread_[thread];
  if (group.depth++ == 0) group.number = groups_++;
}

void LoggedProcess::EndGroup(int64_t thread) {
  OpenGroup& group = groups_by_thread_[thread];
  if (group.depth > 0) --group.depth;  // The log may begin inside a group.
}

// One thread that drives several GPUs makes each call once for each of them.
bool LoggedProcess::DrivesHandlesInTurn() const {
  const size_t count = handles_.size();
  const Maybe<int32_t> size = handles_.front().communicator.size;
  if (count < 2 || !size || *size % count != 0 || calls_.size() < 2 * count) return false;
  for (size_t index = 0; index < calls_.size(); ++index) {
    const Call& call = calls_[index];
    const Call& first = calls_[index - index % count];
    if (static_cast<size_t>(call.group_slot) != index % count || call.op != first.op ||
        call.in_bytes != first.in_bytes || handles_[call.group_slot].communicator.size != size) {
      return false;
    }
  }
  return true;
}

void LoggedProcess::SettleDevices(Notes& notes) {
  std::set<int32_t> devices;
  for (const Handle& handle : handles_) {
    if (handle.device) devices.insert(*handle.device);
  }
  if (devices.empty() && DrivesHandlesInTurn()) {
    notes.Add(NoteId::kOneGpuPerCommunicator,
              "A process that makes each call on several communicators in turn is taken to drive "
              "one GPU with each.");
    for (int32_t slot = 0; slot < std::ssize(handles_); ++slot) handles_[slot].device = slot;
    return;
  }
  if (devices.empty()) devices.insert(handles_.back().tagged_device);
  for (Handle& handle : handles_) {
    if (handle.device) continue;
    const bool tag_fits = devices.contains(handle.tagged_device);
    handle.device = tag_fits ? handle.tagged_device : *devices.begin();
    notes.Add(NoteId::kDeviceFromThread,
              "In a process with several GPUs, a communicator whose device was not logged is taken "
              "to be on the calling thread's.",
              devices.size() > 1 ? 1 : 0);
  }
}

std::vector<NcclRank> LoggedProcess::TakeRanks(Notes& notes) {
  if (handles_.empty()) return {};
  SettleDevices(notes);
  std::map<int32_t, NcclRank> by_device;
  std::map<int32_t, std::vector<Maybe<int64_t>>> launch_counts;
  std::vector<int32_t> new_slots;
  for (const Handle& handle : handles_) {
    NcclRank& rank = by_device[*handle.device];
    rank.device = *handle.device;
    if (!handle.bus_id.empty()) rank.bus_id = handle.bus_id;
    new_slots.push_back(static_cast<int32_t>(rank.communicators.size()));
    rank.communicators.push_back(handle.communicator);
  }
  for (size_t index = 0; index < calls_.size(); ++index) {
    const Handle& handle = handles_[calls_[index].group_slot];
    Call& call = by_device[*handle.device].recording.program.calls.emplace_back(calls_[index]);
    call.group_slot = new_slots[call.group_slot];
    SetBuffersFromCount(call, handle.communicator.size);
    if (handle.counts_collectives) call.sequence = launch_counts_[index];
    launch_counts[*handle.device].push_back(handle.counts_launches ? launch_counts_[index]
                                                                   : Maybe<int64_t>());
  }
  calls_ = std::vector<Call>();

  std::vector<NcclRank> ranks;
  for (auto& [device, rank] : by_device) {
    std::vector<Call>& calls = rank.recording.program.calls;
    notes.Add(NoteId::kTransfersCoalesced,
              "The log has no group boundaries, so neighbouring sends and receives are taken to "
              "have been issued together; NCCL_DEBUG=TRACE with the subsystem CALL records them.",
              groups_ == 0 ? CoalesceTransfers(calls, launch_counts[device]) : 0);
    Renumber(calls);
    ranks.push_back(std::move(rank));
  }
  return ranks;
}

}  // namespace commreplay
