#include "trace/formats/nccl/log/process.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/nccl/calls.h"
#include "trace/formats/nccl/log/gpus.h"

namespace commreplay {
namespace {

// By ncclDataType_t and ncclRedOp_t.
constexpr Dtype kDtypes[] = {Dtype::kInt8,     Dtype::kUint8,      Dtype::kInt32,
                             Dtype::kUint32,   Dtype::kInt64,      Dtype::kUint64,
                             Dtype::kFloat16,  Dtype::kFloat32,    Dtype::kFloat64,
                             Dtype::kBfloat16, Dtype::kFloat8E4m3, Dtype::kFloat8E5m2};
constexpr Reduction kReductions[] = {Reduction::kSum, Reduction::kProduct, Reduction::kMax,
                                     Reduction::kMin, Reduction::kAverage};

// In place, the smaller buffer lies within the larger.
Buffers BuffersOf(const Call& call, const CallMessage& message, Maybe<int32_t> group_size) {
  const uint64_t input = message.input_address;
  const uint64_t output = message.output_address;
  if (input == 0 || output == 0 || IsPointToPoint(call.op)) return Buffers::kUnknown;
  if (input == output) return Buffers::kInPlace;
  const bool gathers = call.op == Op::kAllGather || call.op == Op::kGather;
  if (!gathers && call.op != Op::kReduceScatter && call.op != Op::kScatter) {
    return Buffers::kOutOfPlace;
  }
  if (!group_size || call.in_bytes.value_or(0) == 0) return Buffers::kUnknown;
  const uint64_t offset = gathers ? input - output : output - input;
  const uint64_t shares = offset / static_cast<uint64_t>(*call.in_bytes);
  return std::cmp_less(shares, *group_size) ? Buffers::kInPlace : Buffers::kOutOfPlace;
}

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
  call.buffers = BuffersOf(call, message, group_size);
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

// opCount aligns logs that begin at different calls, if it numbers the collectives alike on all
// members. It does not where it stands still for launches inside a node, or jumps for CUDA graphs.
bool OpCountIsSequence(const LoggedCommunicator& logged) {
  const std::vector<Maybe<int64_t>>& counts = logged.op_counts;
  if (logged.has_transfers || counts.empty() || !counts.front()) return false;
  if (counts.size() == 1 && counts.front() == 0 && !logged.has_init_complete) return false;
  const auto is_irregular = [&](Maybe<int64_t> before, Maybe<int64_t> after) {
    if (!before || !after || *after <= *before) return true;
    return logged.has_init_complete && *after - 1 != *before;
  };
  return std::adjacent_find(counts.begin(), counts.end(), is_irregular) == counts.end();
}

// A restarted container gives its processes the same host and ids again.
constexpr std::string_view kSecondRun =
    "a second time, so the log holds two runs or a copy of one; split it where the second begins, "
    "and give one part";

}  // namespace

int64_t LoggedProcess::CountUnloggedLaunches() const {
  int64_t launches = 0;
  for (const LoggedCommunicator& logged : communicators_) {
    if (logged.has_transfers) continue;
    // Lines may be out of order, as after `sort`.
    std::vector<int64_t> counts;
    for (const Maybe<int64_t> count : logged.op_counts) {
      if (count.value_or(-1) >= 0) counts.push_back(*count);
    }
    std::ranges::sort(counts);
    for (size_t index = 1; index < counts.size(); ++index) {
      launches += std::clamp<int64_t>(counts[index] - counts[index - 1] - 1, 0, kMaxCallsPerRank);
    }
  }
  return launches;
}

int32_t LoggedProcess::SlotOf(std::string_view address) {
  const auto [entry, is_new] = live_.try_emplace(address, communicators_.size());
  if (is_new) {
    const std::string_view digits = address.substr(address.starts_with("0x") ? 2 : 0);
    communicators_.push_back(
        {.address = static_cast<uint64_t>(ParseInteger(digits, 16).value_or(0))});
  }
  return entry->second;
}

std::string LoggedProcess::IdOf(const CommunicatorMessage& message) const {
  if (message.parent.empty()) return Printable(message.id);
  const auto parent = live_.find(message.parent);
  if (parent == live_.end() || communicators_[parent->second].communicator.id.empty()) return {};
  return Printable(fmt::format("{}/{}{}{}", communicators_[parent->second].communicator.id,
                               message.split_count, message.split_count.empty() ? "" : ".",
                               message.color));
}

void LoggedProcess::AddVersion(std::string_view text, int64_t line, Notes& notes) {
  if (versions_.insert(text).second) {
    notes.Add(
        NoteId::kSeveralRunsInLog,
        "A process prints two NCCL versions. Unless it loads two libraries, the log holds two "
        "runs, whose calls are added together.",
        versions_.size() == 2 ? 1 : 0);
  } else if (!calls_.empty() ||
             std::ranges::any_of(communicators_, &LoggedCommunicator::has_init_complete)) {
    // Containers that start together all print theirs before any has finished initialising.
    repeated_versions_.push_back({line, communicators_.size()});
  }
}

// The allocator may have given an old communicator's address to a new one.
void LoggedProcess::ReuseAddress(const CommunicatorMessage& message) {
  const auto live = live_.find(message.communicator);
  if (live == live_.end()) return;
  const LoggedCommunicator& old = communicators_[live->second];
  // The id alone proves nothing: NCCL_COMM_ID, and splits in some versions, repeat it.
  if (!message.id.empty() && old.communicator.id == message.id) {
    if (old.communicator.position == message.position) {
      throw Error("a process initialises commId {} {}", Printable(message.id), kSecondRun);
    }
    if (old.op_counts.empty()) {
      throw Error(
          "two ranks print one host name, process id and communicator address, so their calls "
          "cannot be told apart; give each container its own host name or its own file");
    }
  }
  live_.erase(live);
}

void LoggedProcess::AddCommunicator(const CommunicatorMessage& message) {
  using Stage = CommunicatorMessage::Stage;
  const LoggedCommunicator* const old =
      Knows(message.communicator) ? &communicators_[SlotOf(message.communicator)] : nullptr;
  const bool was_in_use = old != nullptr && (old->has_init_complete || !old->op_counts.empty());
  if (message.stage == Stage::kStarts || (message.stage == Stage::kIsReady && was_in_use))
    ReuseAddress(message);

  const int32_t slot = SlotOf(message.communicator);
  LoggedCommunicator& logged = communicators_[slot];
  Communicator& communicator = logged.communicator;
  if (communicator.size.value_or(message.size) != message.size) {
    throw Error("communicator {} has {} ranks here, but had {}", Printable(message.communicator),
                message.size, *communicator.size);
  }
  communicator.size = message.size;
  communicator.position = message.position;
  if (communicator.id.empty()) communicator.id = IdOf(message);
  if (const auto parent = live_.find(message.parent);
      parent != live_.end() && parent->second < slot) {
    logged.parent = parent->second;
  }
  if (message.device) logged.device = message.device;
  if (logged.bus_id.empty()) logged.bus_id = message.bus_id;
  logged.is_described = true;
  if (message.stage == Stage::kStarts) logged.has_init_start = true;
  if (message.stage == Stage::kIsReady) logged.has_init_complete = true;
  if (message.stage == Stage::kEnds) live_.erase(message.communicator);
}

void LoggedProcess::AddCall(const CallMessage& message, const LogPrefix& prefix, Notes& notes) {
  if (message.is_trace_level && has_info_calls_) return;  // It repeats the line before.
  has_info_calls_ = !message.is_trace_level;
  const std::optional<Call> bare_call = CallOfFunction(message.function, notes);
  if (!bare_call) return;
  const Maybe<int32_t> earlier_size =
      communicators_[SlotOf(message.communicator)].communicator.size;
  if (message.size && earlier_size && message.size != earlier_size) {
    live_.erase(message.communicator);
  }
  const int32_t slot = SlotOf(message.communicator);
  LoggedCommunicator& logged = communicators_[slot];
  if (logged.thread_device.value_or(prefix.device) != prefix.device)
    logged.thread_device_varies = true;
  logged.thread_device = prefix.device;
  if (message.size) logged.communicator.size = message.size;
  if (!logged.communicator.position) logged.communicator.position = message.position;
  if (IsPointToPoint(bare_call->op)) logged.has_transfers = true;
  if (message.op_count == 0 && !logged.op_counts.empty() &&
      logged.op_counts.back().value_or(0) > 0) {
    notes.Add(NoteId::kSeveralRunsInLog,
              "A communicator's opCount starts over. Unless a new one has its address, the log "
              "holds two runs, whose calls are added together.");
  }
  logged.op_counts.push_back(message.op_count);

  Call& call =
      calls_.emplace_back(WithArguments(*bare_call, message, logged.communicator.size, notes));
  call.group_slot = slot;
  if (!message.stream.empty()) {
    call.stream = streams_.try_emplace(message.stream, streams_.size()).first->second;
  }
  if (const OpenGroup& group = groups_by_thread_[prefix.thread]; group.depth > 0) {
    call.coalesced = group.number;
  }
  if (std::exchange(is_after_tuning_, false)) untuned_calls_.clear();
  if (call.in_bytes && !IsPointToPoint(call.op) && logged.communicator.position.value_or(0) == 0) {
    untuned_calls_.push_back(calls_.size() - 1);
  }
}

// The line names no communicator, so it goes to the latest call of its op and size.
void LoggedProcess::AddTuning(const TuningMessage& message, Notes& notes) {
  constexpr int64_t kMostLookedAt = 1024;
  is_after_tuning_ = true;
  const auto latest = untuned_calls_.rbegin();
  const auto end = latest + std::min(kMostLookedAt, std::ssize(untuned_calls_));
  const auto found = std::find_if(latest, end, [&](size_t index) {
    const Call& call = calls_[index];
    return Describes(message, call.op, *call.in_bytes,
                     communicators_[call.group_slot].communicator.size);
  });
  if (found == end) {
    notes.Add(NoteId::kChoicesWithoutCall,
              "Skipped NCCL's choices of algorithm that fit no one call, as when it chooses for "
              "several at once.",
              calls_.empty() ? 0 : 1);
    return;
  }
  calls_[*found].choice = message.choice;
  untuned_calls_.erase(std::next(found).base());
}

void LoggedProcess::StartGroup(int64_t thread) {
  OpenGroup& group = groups_by_thread_[thread];
  if (group.depth++ == 0) group.number = groups_++;
}

void LoggedProcess::EndGroup(int64_t thread) {
  OpenGroup& group = groups_by_thread_[thread];
  if (group.depth > 0) --group.depth;  // The log may begin inside a group.
}

// A second run has communicators of its own; another container is a member of the first one's.
bool LoggedProcess::JoinsEarlierCommunicator(const RepeatedVersion& version) const {
  const std::span<const LoggedCommunicator> earlier =
      communicators().first(version.earlier_communicators);
  if (earlier.size() == communicators_.size()) return false;
  const Communicator& next = communicators_[earlier.size()].communicator;
  return !next.id.empty() && std::ranges::any_of(earlier, [&](const LoggedCommunicator& logged) {
    return logged.communicator.id == next.id && logged.communicator.position != next.position;
  });
}

// For each number in streams_, the one that stands for its pointer. "0x7bdone" is "0x7b" if that
// stream is known, although "d" is a hexadecimal digit.
std::vector<int32_t> LoggedProcess::StreamsWithoutFusedText() const {
  std::map<std::string_view, int32_t> by_pointer;
  for (const auto& [word, number] : streams_) {
    if (LeadingPointer(word) == word) by_pointer.emplace(word, number);
  }
  std::vector<int32_t> numbers(streams_.size());
  for (const auto& [word, number] : streams_) {
    std::string_view known = LeadingPointer(word);
    while (!known.empty() && !by_pointer.contains(known)) known.remove_suffix(1);
    numbers[number] =
        by_pointer.try_emplace(known.empty() ? LeadingPointer(word) : known, number).first->second;
  }
  return numbers;
}

std::vector<NcclRank> LoggedProcess::TakeRanks(Notes& notes) {
  for (const RepeatedVersion& version : repeated_versions_) {
    if (JoinsEarlierCommunicator(version)) continue;
    throw Error("line {}: a process prints its NCCL version {}", version.line, kSecondRun);
  }
  const ProcessGpus found = FindGpus(communicators_, calls_, notes);
  std::vector<NcclRank> ranks;
  for (const ProcessGpus::Gpu& gpu : found.gpus) {
    ranks.push_back({.device = gpu.device, .bus_id = std::string(gpu.bus_id)});
  }
  struct Slot {
    int32_t in_rank = 0;
    bool has_sequence = false;
    size_t calls_seen = 0;
  };
  std::vector<Slot> slots;
  for (const LoggedCommunicator& logged : communicators_) {
    std::vector<Communicator>& of_rank = ranks[found.gpu_of_slot[slots.size()]].communicators;
    slots.push_back({static_cast<int32_t>(of_rank.size()), OpCountIsSequence(logged)});
    of_rank.push_back(logged.communicator);
  }

  const std::vector<int32_t> streams = StreamsWithoutFusedText();
  std::vector<std::vector<Maybe<int64_t>>> op_counts(ranks.size());
  for (Call call : std::exchange(calls_, {})) {
    const LoggedCommunicator& logged = communicators_[call.group_slot];
    const int32_t gpu = found.gpu_of_slot[call.group_slot];
    Slot& slot = slots[call.group_slot];
    op_counts[gpu].push_back(logged.op_counts[slot.calls_seen++]);
    if (slot.has_sequence) call.sequence = op_counts[gpu].back();
    if (call.stream) call.stream = streams[*call.stream];
    call.group_slot = slot.in_rank;
    SetBuffersFromCount(call, logged.communicator.size);
    ranks[gpu].recording.program.calls.push_back(call);
  }
  for (size_t gpu = 0; gpu < ranks.size(); ++gpu) {
    std::vector<Call>& calls = ranks[gpu].recording.program.calls;
    notes.Add(NoteId::kTransfersCoalesced,
              "The log has no group boundaries, so neighbouring sends and receives are taken to "
              "have been issued together; NCCL_DEBUG=TRACE with the subsystem CALL records them.",
              groups_ == 0 ? CoalesceTransfers(calls, op_counts[gpu]) : 0);
    Renumber(calls);
  }
  return ranks;
}

}  // namespace commreplay
