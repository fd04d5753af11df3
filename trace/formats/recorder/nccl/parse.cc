#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "record/nccl/records.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/recorder/nccl/gpu.h"

namespace commreplay {
namespace {

namespace nccl = record::nccl;

// What each code stands for, of those in `names` and of any that a later release adds.
template <typename Names, typename Parse>
auto Decode(const Names& names, Parse parse) {
  std::array<decltype(parse(names[0])), 256> values{};
  for (size_t code = 1; code < names.size(); ++code) values[code] = parse(names[code]);
  return values;
}

// Undoes the wrapping of a 32-bit count, whose neighbouring values are close.
class Counter {
 public:
  int64_t Widen(uint32_t count) {
    latest_ = latest_ ? *latest_ + static_cast<int32_t>(count - static_cast<uint32_t>(*latest_))
                      : int64_t{count};
    return std::max<int64_t>(*latest_, 0);
  }

 private:
  Maybe<int64_t> latest_;
};

struct Place {
  nccl::CommunicatorRecord record;
  size_t gpu = 0;
  int32_t slot = 0;
  bool has_captures = false;
  Counter sequence;
  std::map<std::pair<Op, int32_t>, Counter> transfer_numbers;
};

Buffers BuffersOf(uint8_t flags) {
  if ((flags & nccl::kInPlace) != 0) return Buffers::kInPlace;
  return (flags & nccl::kOutOfPlace) != 0 ? Buffers::kOutOfPlace : Buffers::kUnknown;
}

// NCCL skips a send to oneself in place, so nothing gives its peer or that of its receive.
void FindSkippedCopies(std::span<PluginCall> launch, bool is_last, const NcclRank& rank) {
  std::map<int32_t, std::array<std::vector<PluginCall*>, 2>> skipped_by_slot;
  bool has_run = !is_last;
  for (PluginCall& own : launch) {
    has_run = has_run || own.was_launched;
    if (!IsPointToPoint(own.call.op) || own.was_launched) continue;
    skipped_by_slot[own.call.group_slot][own.call.op == Op::kSend ? 0 : 1].push_back(&own);
  }
  const auto bytes = [](const PluginCall* own) { return Bytes(own->call); };
  for (const auto& [slot, sides] : skipped_by_slot) {
    if (!has_run || !std::ranges::equal(sides[0], sides[1], {}, bytes, bytes)) continue;
    for (const std::vector<PluginCall*>& side : sides) {
      for (PluginCall* own : side) {
        own->call.peer = rank.communicators[slot].position;
        own->call.buffers = Buffers::kInPlace;
      }
    }
  }
}

class Parser {
 public:
  explicit Parser(RecorderFile file) : records_(file.records), file_{std::move(file.process)} {}

  PluginFile Run() && {
    ForEachRecord([&](size_t number, record::Kind kind) {
      if (kind == nccl::kCommunicatorKind) AddCommunicator(number);
    });
    AssignGpus();
    ForEachRecord([&](size_t number, record::Kind kind) {
      if (kind >= nccl::kIssuedKind && kind <= nccl::kReplayedKind) {
        AddCall(records_.Get<nccl::CallRecord>(number));
      } else if (kind == nccl::kClockKind) {
        const auto clock = records_.Get<nccl::ClockRecord>(number);
        readings_[PlaceOf(clock.communicator).gpu].push_back(
            {clock.stamp, UnixNs(file_.process, clock.seen_ns)});
      } else if (kind != record::kUnwritten && kind != nccl::kCommunicatorKind) {
        NoteUnknownRecord(file_.notes);
      }
    });
    std::ranges::sort(returned_launches_);
    for (size_t gpu = 0; gpu < file_.gpus.size(); ++gpu) Finish(gpu);
    return std::move(file_);
  }

 private:
  void ForEachRecord(const auto& read) const {
    size_t number = 0;
    try {
      for (; number < records_.size(); ++number) read(number, records_.KindOf(number));
    } catch (const Error& error) {
      throw Error("record {}: {}; the file is damaged, so copy it again", number, error.what());
    }
  }

  void AddCommunicator(size_t number) {
    const auto record = records_.Get<nccl::CommunicatorRecord>(number);
    if (record.position < 0 || record.position >= record.size || record.size > kMaxRanks) {
      throw Error("a communicator of {} has no position {}", record.size, record.position);
    }
    places_.emplace(number, Place{record});
    stamps_are_ticks_ = record.stamps_are_ticks != 0;
  }

  // Where devices do not tell a process's positions in a communicator apart, its lowest position
  // in each is taken to be the same GPU, and so on.
  void AssignGpus() {
    std::map<std::pair<int32_t, uint64_t>, std::map<int32_t, int32_t>> turns;
    for (const auto& [number, place] : places_) {
      turns[{place.record.device, place.record.id}][place.record.position];
    }
    for (auto& [communicator, by_position] : turns) {
      int32_t next = 0;
      for (auto& [position, turn] : by_position) turn = next++;
      file_.notes.Add(NoteId::kGpusToldByPosition,
                      "Some processes have several ranks whose GPUs were not recorded. The lowest "
                      "position in each communicator is taken to be one GPU, and so on.",
                      next > 1 ? 1 : 0);
    }
    std::map<std::pair<int32_t, int32_t>, size_t> gpus;
    for (auto& [number, place] : places_) {
      const nccl::CommunicatorRecord& record = place.record;
      const int32_t turn = turns[{record.device, record.id}][record.position];
      place.gpu = gpus.try_emplace({record.device, turn}, gpus.size()).first->second;
      if (place.gpu == file_.gpus.size()) AddGpu(record, turn);
      std::vector<Communicator>& own = file_.gpus[place.gpu].rank.communicators;
      place.slot = static_cast<int32_t>(own.size());
      own.push_back({fmt::format("{:#x}", record.id), record.position, record.size});
    }
    readings_.resize(gpus.size());
  }

  void AddGpu(const nccl::CommunicatorRecord& record, int32_t turn) {
    const RecordedProcess& process = file_.process;
    NcclRank& rank = file_.gpus.emplace_back().rank;
    rank.recording.path = process.path;
    rank.recording.host = process.host;
    rank.recording.nccl_version = stamps_are_ticks_ ? "" : process.library_version;
    rank.pid = process.header.pid;
    rank.device = record.device < 0 ? turn : record.device;
    rank.bus_id = Printable(std::string(record.bus_id, std::ranges::find(record.bus_id, '\0')));
  }

  Place& PlaceOf(uint32_t number) {
    const auto place = places_.find(number);
    if (place == places_.end()) throw Error("its communicator does not exist");
    return place->second;
  }

  void AddCall(const nccl::CallRecord& record) {
    Place& place = PlaceOf(record.communicator);
    const bool was_launched = (record.flags & nccl::kLaunched) != 0;
    if (record.kind == nccl::kCapturedKind) {
      place.has_captures = place.record.has_gpu_times != 0;
      file_.notes.Add(NoteId::kCapturedCallsNotReplayed,
                      "Calls in CUDA graphs were skipped, as no replay of them was seen. NCCL "
                      "reports none without GPU times, nor any of the calls that it cannot time.",
                      was_launched ? 0 : 1);
      return;
    }
    const int64_t launch_ns = UnixNs(file_.process, record.launch_ns);
    const bool shows_return = (record.flags & (nccl::kLaunched | nccl::kReturned)) != 0;
    if (shows_return && (returned_launches_.empty() || returned_launches_.back() != launch_ns)) {
      returned_launches_.push_back(launch_ns);
    }
    const std::optional<Call> call = CallOf(record, place);
    if (!call) return;
    const bool is_copy = IsPointToPoint(call->op) && call->peer == place.record.position;
    const bool is_replay = record.kind == nccl::kReplayedKind;
    const bool is_symmetric = call->choice.algorithm == Algorithm::kSymmetric;
    PluginCall own{.call = *call,
                   .launch_ns = launch_ns,
                   .start_stamp = record.start_stamp,
                   .end_stamp = record.running_channels == 0 ? record.end_stamp : 0,
                   .is_replay = is_replay,
                   .was_launched = was_launched,
                   .expects_stamps = place.record.has_gpu_times != 0 && record.channels > 0 &&
                                     !is_copy && !(is_replay && is_symmetric),
                   .sequence_is_settled = was_launched || !(place.has_captures || is_replay)};
    own.call.sequence = own.sequence_is_settled ? place.sequence.Widen(record.sequence) : 0;
    if (IsPointToPoint(call->op) && was_launched) {
      own.transfer_number =
          place.transfer_numbers[{call->op, *call->peer}].Widen(record.transfer_number);
    }
    file_.gpus[place.gpu].calls.push_back(own);
  }

  std::optional<Call> CallOf(const nccl::CallRecord& record, const Place& place) {
    static const auto ops = Decode(nccl::kFunctions, ParseOp);
    static const auto algorithms = Decode(nccl::kAlgorithms, ParseAlgorithm);
    static const auto protocols = Decode(nccl::kProtocols, ParseProtocol);
    static const auto dtypes =
        Decode(nccl::kTypes, [](const nccl::DataType& type) { return ParseDtype(type.name); });
    const std::optional<Op> op = ops[record.function];
    if (!op) {
      file_.notes.Add(NoteId::kUnknownOp, "Skipped calls of functions that are not known ops.");
      return std::nullopt;
    }
    Call call{.op = *op,
              .dtype = dtypes[record.type].value_or(Dtype::kUnknown),
              .even = op == Op::kAllToAll,
              .choice = {algorithms[record.algorithm].value_or(Algorithm::kUnknown),
                         protocols[record.protocol].value_or(Protocol::kUnknown), record.channels},
              .buffers = BuffersOf(record.flags),
              .group_slot = place.slot};
    if (IsPointToPoint(call.op)) call.choice.algorithm = Algorithm::kDirect;
    if (HasRoot(call.op) || (IsPointToPoint(call.op) && (record.flags & nccl::kLaunched) != 0)) {
      if (record.peer < 0 || record.peer >= place.record.size) {
        throw Error("its root or peer {} is not in its communicator", record.peer);
      }
      call.peer = record.peer;
    }
    if (record.stream != 0) {
      const auto next = static_cast<int32_t>(streams_[place.gpu].size());
      call.stream = streams_[place.gpu].try_emplace(record.stream, next).first->second;
    }
    if (call.dtype != Dtype::kUnknown || record.type == nccl::kBytesType) {
      const int64_t bytes = MessageBytes(static_cast<int64_t>(record.count), call.dtype);
      SetBuffers(call, bytes, place.record.size);
    } else {
      file_.notes.Add(NoteId::kUnknownDatatype, "Calls of an unknown data type have no size.");
    }
    return call;
  }

  // No record marks a launch's end, so the one that began last and the one that was written last
  // may both lack calls.
  void DropOpenLaunches(std::vector<PluginCall>& calls, int64_t last_written_ns) {
    if (calls.empty()) return;
    const int64_t last_begun_ns = calls.back().launch_ns;
    const size_t dropped = std::erase_if(calls, [&](const PluginCall& own) {
      return own.launch_ns == last_begun_ns || own.launch_ns == last_written_ns;
    });
    file_.notes.Add(NoteId::kRaggedEndsDropped,
                    "Skipped the calls of a file's last launch, which may have been cut in two.",
                    static_cast<int64_t>(dropped));
  }

  void Finish(size_t index) {
    PluginGpu& gpu = file_.gpus[index];
    const int64_t last_written_ns = gpu.calls.empty() ? 0 : gpu.calls.back().launch_ns;
    // Threads' records interleave.
    std::ranges::stable_sort(gpu.calls, {}, &PluginCall::launch_ns);
    const std::vector<std::span<PluginCall>> launches = SplitIntoLaunches(gpu.calls);
    for (const std::span<PluginCall>& launch : launches) {
      const bool has_returned = std::ranges::binary_search(returned_launches_, launch[0].launch_ns);
      for (PluginCall& own : launch) own.has_returned = has_returned;
      FindSkippedCopies(launch, &launch == &launches.back(), gpu.rank);
    }
    if (EndsAbruptly(file_.process)) DropOpenLaunches(gpu.calls, last_written_ns);
    TimeByStamps(gpu.calls, std::move(readings_[index]), stamps_are_ticks_, file_.notes);
    PlaceReplays(gpu.calls);
    SettleSequences(gpu.calls);
  }

  RecordList records_;
  PluginFile file_;
  std::map<size_t, Place> places_;  // By the number of the communicator's record.
  std::map<size_t, std::map<uint32_t, int32_t>> streams_;  // By GPU and digest.
  std::vector<std::vector<ClockReading>> readings_;        // By GPU.
  std::vector<int64_t> returned_launches_;
  bool stamps_are_ticks_ = false;
};

}  // namespace

PluginFile ParsePluginFile(const InputFile& file, const ReadOptions& options) {
  return Parser(OpenRecorderFile(file, options)).Run();
}

}  // namespace commreplay
