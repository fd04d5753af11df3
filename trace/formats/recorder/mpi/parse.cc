#include "trace/formats/recorder/mpi/parse.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>
#include <unordered_map>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"

namespace commreplay::mpi_recording {
namespace {

using record::mpi::CallRecord;
using record::mpi::CommunicatorRecord;
using record::mpi::EarlierMessagesRecord;
using record::mpi::Element;
using record::mpi::ListRecord;
using record::mpi::Operator;
using record::mpi::Reference;
using record::mpi::Run;

Dtype DtypeOf(const CallRecord& call) {
  using enum Dtype;
  constexpr std::pair<Element, Dtype> kTypes[] = {
      {Element::kSigned, kInt8},        {Element::kSigned, kInt16},
      {Element::kSigned, kInt32},       {Element::kSigned, kInt64},
      {Element::kUnsigned, kUint8},     {Element::kUnsigned, kUint16},
      {Element::kUnsigned, kUint32},    {Element::kUnsigned, kUint64},
      {Element::kReal, kFloat16},       {Element::kReal, kFloat32},
      {Element::kReal, kFloat64},       {Element::kComplex, kComplex64},
      {Element::kComplex, kComplex128}, {Element::kBool, kBool}};
  for (const auto& [element, dtype] : kTypes) {
    if (element == call.element && ElementBytes(dtype) == call.element_bytes) return dtype;
  }
  return kUnknown;
}

Reduction ReductionOf(Operator reduction) {
  if (reduction == Operator::kSum) return Reduction::kSum;
  if (reduction == Operator::kProduct) return Reduction::kProduct;
  if (reduction == Operator::kMax) return Reduction::kMax;
  return reduction == Operator::kMin ? Reduction::kMin : Reduction::kUnknown;
}

std::string_view FamilyOf(Function function) {
  switch (function) {
    case Function::kOneSided:
      return "One-sided calls";
    case Function::kFile:
      return "Calls of MPI-IO";
    case Function::kPartitioned:
      return "Calls of partitioned communication";
    case Function::kMakeCommunicator:
      return "Calls that make communicators";
    default:
      return "Calls of a kind that a later release records";
  }
}

class Parser {
 public:
  Parser(const RecordList& records, ParsedProcess& parsed)
      : records_(records), file_(parsed.file), process_(parsed.process), notes_(parsed.notes) {}

  void Read(size_t number) {
    number_ = number;
    const record::Kind kind = records_.KindOf(number);
    if (kind == CallRecord().kind) {
      ReadCall(records_.Get<CallRecord>(number));
    } else if (kind == CommunicatorRecord().kind) {
      ReadCommunicator(records_.Get<CommunicatorRecord>(number));
    } else if (kind == EarlierMessagesRecord().kind) {
      ReadEarlier(records_.Get<EarlierMessagesRecord>(number));
    } else if (kind != ListRecord().kind && kind != record::kUnwritten) {
      NoteUnknownRecord(notes_);
    }
  }

 private:
  template <typename Item>
  [[nodiscard]] std::vector<Item> ListAt(Reference last) const {
    std::vector<Item> items;
    for (size_t part = last, end = number_; part != 0;) {
      if (part > end || records_.KindOf(part - 1) != ListRecord().kind) {
        throw Error("it refers to a list that does not exist");
      }
      const auto list = records_.Get<ListRecord>(part - 1);
      for (int index = std::min<int>(list.count, ListRecord::kCapacity); index-- > 0;) {
        items.push_back(std::bit_cast<Item>(list.items[index]));
      }
      end = part - 1;
      part = list.previous;
    }
    std::ranges::reverse(items);
    return items;
  }

  [[nodiscard]] int32_t CommunicatorAt(Reference reference) const {
    const auto found = communicators_.find(reference);
    if (found == communicators_.end()) throw Error("its communicator does not exist");
    return found->second;
  }

  void ReadCommunicator(const CommunicatorRecord& record) {
    const Communicator communicator{record.id, record.size, record.position,
                                    ListAt<Run>(record.members)};
    const auto is_rank = [&](int64_t rank) { return rank >= 0 && rank < process_.world_size; };
    int64_t members = 0;
    for (const Run& run : communicator.members) {
      members += run.count;
      if (run.count == 0 || !is_rank(RankAt(run, 0)) || !is_rank(RankAt(run, run.count - 1))) {
        throw Error("a communicator has members outside the job");
      }
    }
    if (record.members != 0 && (members != record.size || members > process_.world_size ||
                                record.position < 0 || record.position >= record.size ||
                                MemberAt(communicator, record.position) != process_.rank)) {
      throw Error("a communicator's size or the process's place in it is impossible");
    }
    communicators_.emplace(number_ + 1, process_.communicators.size());
    process_.communicators.push_back(communicator);
  }

  void ReadEarlier(const EarlierMessagesRecord& record) {
    if (record.count >> 48 != 0) throw Error("its count is impossible");
    process_.earlier.push_back({CommunicatorAt(record.communicator), record.peer, record.tag_class,
                                record.is_received != 0, static_cast<int64_t>(record.count)});
  }

  void ReadCall(const CallRecord& record) {
    if ((record.flags & CallRecord::kVoid) != 0) {
      return notes_.Add(NoteId::kFailedCalls, "Skipped calls that failed or were cancelled.");
    }
    MpiCall call{.function = record.function, .thread = record.thread};
    ReadTimes(record, call);
    if (record.function <= Function::kProbe ? record.function >= Function::kSend
                                            : IsCollective(record.function)) {
      ReadArguments(record, call);
    } else if (record.function != Function::kFinalize) {
      NoteUnreplayed(FamilyOf(record.function), call);
    }
    const auto [previous, is_first] = latest_of_thread_.try_emplace(call.thread);
    if (!is_first && TakeProbesWait(process_.calls[previous->second], call)) return;
    previous->second = process_.calls.size();
    process_.calls.push_back(call);
  }

  void ReadTimes(const CallRecord& record, MpiCall& call) const {
    const auto time = [&](int64_t host_ns, int64_t least_ns) -> Maybe<int64_t> {
      return host_ns == 0 ? Maybe<int64_t>() : std::max(UnixNs(file_, host_ns), least_ns);
    };
    call.start_ns = call.posted_ns = UnixNs(file_, record.start_ns);
    call.is_blocking = (record.flags & CallRecord::kNonBlocking) == 0 || record.returned_ns == 0;
    // A call ends after it starts, even on a coarse clock, since events are sorted by time.
    if (call.is_blocking) {
      call.awaited_ns = call.start_ns;
      call.completed_ns = time(record.returned_ns, call.start_ns + 1);
      return;
    }
    call.posted_ns = *time(record.returned_ns, call.start_ns);
    call.completed_ns = time(record.completed_ns, call.posted_ns + 1);
    call.awaited_ns = time(record.awaited_ns, call.posted_ns);
    if (call.completed_ns) {
      call.awaited_ns = std::min(*call.completed_ns, call.awaited_ns.value_or(*call.completed_ns));
    }
  }

  void ReadArguments(const CallRecord& record, MpiCall& call) {
    call.communicator = CommunicatorAt(record.communicator);
    const Communicator& communicator = process_.CommunicatorOf(call);
    if (communicator.members.empty()) {
      return NoteUnreplayed("Calls on intercommunicators, or with another job's processes,", call);
    }
    const bool receives = call.function == Function::kRecv || call.function == Function::kProbe;
    if (!receives || record.peer != record::mpi::kAny) call.peer = record.peer;
    if (!receives || (record.flags & CallRecord::kResolved) != 0) call.bytes = record.bytes;
    if (call.peer.value_or(0) < 0 || call.peer.value_or(0) >= communicator.size ||
        (!receives && !call.peer) || record.bytes < 0 ||
        call.bytes.value_or(0) > kMaxMessageBytes) {
      // MPI ends a job in such a call, so it never comes back to be marked.
      if (call.is_stuck()) return NoteUnreplayed("Calls with impossible arguments", call);
      throw Error("a call has an impossible size, peer or root");
    }
    call.dtype = DtypeOf(record);
    call.reduction = ReductionOf(record.reduction);
    call.is_in_place = (record.flags & CallRecord::kInPlace) != 0;
    call.sequence = record.sequence;
    // The job waits in a probe as it would in a receive.
    if (call.function == Function::kProbe && call.is_stuck()) call.function = Function::kRecv;
    call.is_replayed = call.function != Function::kProbe;
    if (!IsCollective(call.function)) {
      if (!receives || record.tag >= 0) call.tag = std::max(record.tag, 0);
    } else if (call.function >= Function::kGatherv && record.tag != 0) {
      call.shares = SharesAt(static_cast<Reference>(record.tag), communicator.size);
    }
  }

  // A persistent call's starts refer to one list.
  int32_t SharesAt(Reference list, int32_t members) {
    const auto [entry, is_new] = shares_.try_emplace({list, members}, process_.shares.size());
    if (!is_new) return entry->second;
    process_.shares.push_back(ListAt<Share>(list));
    for (const Share& share : process_.shares.back()) {
      if (share.position >= static_cast<uint64_t>(members)) throw Error("a share has no member");
    }
    return entry->second;
  }

  // Turns a probe and the receive of its message into one receive, with the work between them
  // first.
  static bool TakeProbesWait(MpiCall& previous, MpiCall& call) {
    if (previous.function != Function::kProbe || !previous.completed_ns || !call.is_replayed ||
        call.function != Function::kRecv || !call.is_blocking ||
        std::tie(previous.communicator, previous.peer, previous.tag) !=
            std::tie(call.communicator, call.peer, call.tag) ||
        call.start_ns < *previous.completed_ns) {
      return false;
    }
    call.start_ns -= *previous.completed_ns - previous.start_ns;
    call.awaited_ns = call.posted_ns = call.start_ns;
    previous = call;
    return true;
  }

  void NoteUnreplayed(std::string_view which, const MpiCall& call) {
    notes_.Add(NoteId::kCallsNotReplayed,
               fmt::format("{} are not replayed, and keep their recorded time.", which));
    if (!call.is_stuck()) return;
    notes_.Add(NoteId::kUnfinishedCalls,
               fmt::format("{} had not ended on rank {}.", which, process_.rank));
  }

  const RecordList& records_;
  const RecordedProcess& file_;
  Process& process_;
  Notes& notes_;
  size_t number_ = 0;
  std::unordered_map<size_t, int32_t> communicators_;  // By reference.
  std::map<std::pair<Reference, int32_t>, int32_t> shares_;
  std::unordered_map<uint16_t, size_t> latest_of_thread_;
};

}  // namespace

ParsedProcess ParseProcess(const InputFile& file, const ReadOptions& options) {
  const auto [recorded, records] = OpenRecorderFile(file, options);
  ParsedProcess parsed{.file = recorded,
                       .process = {.path = recorded.path,
                                   .host = recorded.host,
                                   .rank = recorded.header.rank,
                                   .world_size = recorded.header.world_size}};
  Parser parser(records, parsed);
  for (size_t number = 0; number < records.size(); ++number) {
    try {
      parser.Read(number);
    } catch (const Error& error) {
      if (!options.salvage) {
        throw Error("record {} is damaged: {}; copy the file again, or skip it with --salvage",
                    number, error.what());
      }
      parsed.notes.Add(NoteId::kInvalidRecord, "Skipped damaged records.");
    }
  }
  return parsed;
}

}  // namespace commreplay::mpi_recording
