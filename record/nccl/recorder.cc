#include "record/nccl/recorder.h"

#include <algorithm>
#include <utility>

namespace commreplay::record::nccl {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr uint64_t kStampsBetweenClocks = 10'000'000;

std::atomic<int64_t> latest_launch_ns = 0;

uint32_t DigestOf(const void* stream) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(stream) * kGoldenRatio >> 32) | 1;
}

// The job's thread may still be setting kReturned, which a launch makes needless.
void SetFlags(CallRecord& call, uint8_t flags) {
  std::atomic_ref(call.flags).store(flags, kRelaxed);
}

bool IsLaunched(CallRecord& call) {
  return (std::atomic_ref(call.flags).load(kRelaxed) & kLaunched) != 0;
}

}  // namespace

CommunicatorRecorder::CommunicatorRecorder(Writer& writer, const CommunicatorRecord& record,
                                           std::unique_ptr<uint32_t[]> transfer_counts)
    : writer_(writer),
      number_(static_cast<uint32_t>(writer.NumberOf(&record))),
      position_(record.position),
      size_(record.size),
      version_(record.interface_version),
      has_gpu_times_(record.has_gpu_times != 0),
      counts_launches_(version_ == 4),
      transfer_counts_(std::move(transfer_counts)) {}

// Its time also names it, so no two get the same, however coarse the clock.
CommunicatorRecorder::OpenLaunch CommunicatorRecorder::NewLaunch() const {
  const int64_t now_ns = NowNs();
  int64_t latest_ns = latest_launch_ns.load(kRelaxed);
  int64_t own_ns = 0;
  do {
    own_ns = std::max(now_ns, latest_ns + 1);
  } while (!latest_launch_ns.compare_exchange_weak(latest_ns, own_ns, kRelaxed));
  return {own_ns, writer_.InWindow(now_ns)};
}

void CommunicatorRecorder::StartGroup() {
  group_ = NewLaunch();
  last_in_group_ = nullptr;
}

void CommunicatorRecorder::EndGroup() {
  if (last_in_group_ == nullptr || IsLaunched(*last_in_group_)) return;
  std::atomic_ref(last_in_group_->flags).fetch_or(kReturned, kRelaxed);
}

CallRecord* CommunicatorRecorder::Issue(CommunicatorRecorder* group,
                                        const CollectiveCallEvent& event) {
  CallRecord* const call = Append(group,
                                  {.function = issued_functions_(event.function),
                                   .type = issued_types_(event.type),
                                   .peer = event.root,
                                   .count = event.count,
                                   .stream = DigestOf(event.stream)},
                                  event.is_captured);
  if (!event.is_captured && !counts_launches_.load(kRelaxed)) {
    collectives_.store(collectives_.load(kRelaxed) + 1, kRelaxed);
  }
  return call;
}

CallRecord* CommunicatorRecorder::Issue(CommunicatorRecorder* group,
                                        const TransferCallEvent& event) {
  return Append(group,
                {.function = issued_functions_(event.function),
                 .type = issued_types_(event.type),
                 .count = event.count,
                 .stream = DigestOf(event.stream)},
                event.is_captured);
}

// A capture is kept whenever it comes, as its replays may fall in the window.
CallRecord* CommunicatorRecorder::Append(CommunicatorRecorder* group, CallRecord&& call,
                                         bool is_captured) {
  if (is_captured && has_gpu_times_) {
    counts_launches_.store(true, kRelaxed);
    capturing_thread_.store(pthread_self(), kRelaxed);
  }
  if (group == nullptr || !(is_captured || group->group_.is_in_window)) return nullptr;
  call.kind = is_captured ? kCapturedKind : kIssuedKind;
  call.communicator = number_;
  call.sequence = collectives_.load(kRelaxed);
  call.launch_ns = group->group_.ns;
  return group->last_in_group_ = writer_.Append(call);
}

CallRecord* CommunicatorRecorder::AppendToKernel(CallRecord&& call) {
  if (kernel_.ns == 0) kernel_ = NewLaunch();
  if (!kernel_.is_in_window) return nullptr;
  call.communicator = number_;
  call.launch_ns = kernel_.ns;
  return writer_.Append(call);
}

// NCCL reports a kernel's replays only if it has channels' events or uses the network, which
// differs from rank to rank. Otherwise it reports the kernel once, while it is captured.
bool CommunicatorRecorder::IsUnreliableReplay(const CallRecord* issued) const {
  return issued != nullptr && issued->kind == kCapturedKind &&
         (!has_gpu_times_ || pthread_equal(capturing_thread_.load(kRelaxed), pthread_self()) != 0);
}

CallRecord* CommunicatorRecorder::RunOf(CallRecord* issued) {
  if (issued == nullptr || issued->kind != kCapturedKind) return issued;
  CallRecord* const replay = AppendToKernel({.kind = kReplayedKind,
                                             .function = issued->function,
                                             .type = issued->type,
                                             .peer = issued->peer,
                                             .count = issued->count,
                                             .stream = issued->stream});
  if (!IsLaunched(*issued)) SetFlags(*issued, kLaunched);
  return replay;
}

CallRecord* CommunicatorRecorder::Launch(CallRecord* issued, const CollectiveEvent& event) {
  if (IsUnreliableReplay(issued)) return nullptr;
  CallRecord* call = RunOf(issued);
  if (version_ == 4) {
    const uint8_t function = launched_functions_(event.function);
    const bool lost_its_type = function == kAllGather || function == kBroadcast;
    call = AppendToKernel({.function = function,
                           .type = lost_its_type ? kBytesType : launched_types_(event.type),
                           .peer = event.root,
                           .count = event.count});
  }
  if (counts_launches_.load(kRelaxed)) {
    const uint32_t sequence = collectives_.load(kRelaxed);
    collectives_.store(sequence + 1, kRelaxed);
    if (call != nullptr) call->sequence = sequence;
  }
  if (call == nullptr) return nullptr;
  const bool is_symmetric = version_ >= 7 && event.is_symmetric;
  call->algorithm = is_symmetric ? kSymmetricAlgorithm : algorithms_(event.algorithm);
  call->protocol = protocols_(event.protocol);
  call->channels = event.channels;
  SetFlags(*call, kLaunched | PlacementOf(*call, event));
  return call;
}

CallRecord* CommunicatorRecorder::Launch(CallRecord* issued, const TransferEvent& event) {
  if (IsUnreliableReplay(issued) || event.peer < 0 || event.peer >= size_) return nullptr;
  const uint8_t function = launched_functions_(event.function);
  const uint32_t number = transfer_counts_[2 * event.peer + (function == kSend ? 1 : 0)]++;
  CallRecord* const call =
      version_ == 4
          ? AppendToKernel(
                {.function = function, .type = launched_types_(event.type), .count = event.count})
          : RunOf(issued);
  if (call == nullptr) return nullptr;
  if (counts_launches_.load(kRelaxed)) call->sequence = collectives_.load(kRelaxed);
  call->function = function;
  call->peer = event.peer;
  call->channels = event.channels;
  call->transfer_number = number;
  SetFlags(*call, kLaunched);
  return call;
}

// This comes once for a captured call, at the capture, and says nothing of its replays.
void CommunicatorRecorder::LaunchOnCopyEngine(CallRecord* issued, const CollectiveEvent& event) {
  if (issued == nullptr || issued->kind != kIssuedKind) return;
  SetFlags(*issued, kReturned | kCopyEngine | PlacementOf(*issued, event));
}

uint8_t CommunicatorRecorder::PlacementOf(const CallRecord& call,
                                          const CollectiveEvent& event) const {
  const auto input = reinterpret_cast<uintptr_t>(event.input);
  const auto output = reinterpret_cast<uintptr_t>(event.output);
  if (input == 0 || output == 0 || call.type == 0) return 0;
  // The smaller buffer of an all_gather, for one, is in place as the rank's share of the larger.
  const uint64_t share_offset = call.count * kTypes[call.type].bytes * position_;
  uintptr_t place = output;
  if (call.function == kAllGather || call.function == kGather) place += share_offset;
  if (call.function == kReduceScatter || call.function == kScatter) place -= share_offset;
  return input == place ? kInPlace : kOutOfPlace;
}

void CommunicatorRecorder::StartChannel(CallRecord& call, uint64_t stamp) {
  if (call.start_stamp == 0 || stamp < call.start_stamp) call.start_stamp = stamp;
  ++call.running_channels;
  if (static_cast<int64_t>(stamp - clock_stamp_) < int64_t{kStampsBetweenClocks}) return;
  clock_stamp_ = stamp;
  writer_.Append(ClockRecord{.communicator = number_, .stamp = stamp, .seen_ns = NowNs()});
}

void CommunicatorRecorder::EndChannel(CallRecord& call, uint64_t stamp) {
  call.end_stamp = std::max(call.end_stamp, stamp);
  --call.running_channels;
}

}  // namespace commreplay::record::nccl
