// Turns one GPU's launches into a rank's calls, communicators and work.

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/compute/profile/graph.h"
#include "trace/formats/nsight/nccl_devices.h"
#include "trace/formats/nsight/rank_work.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

// As NCCL's log spells it.
std::string IdOfHash(uint64_t hash) { return hash == 0 ? "" : fmt::format("0x{:x}", hash); }

// No range shows a wait. A call on the compute stream blocks, and another is awaited by the end of
// its step. Neither is awaited before a call that was seen to start while it still ran.
void PlaceWaits(std::span<PlacedCall> calls, Maybe<int32_t> compute_stream, Notes& notes) {
  std::vector<int64_t> first_start_from(calls.size());
  int64_t first_ns = std::numeric_limits<int64_t>::max();
  auto step_end = std::ssize(calls);
  int64_t inferred = 0;
  for (auto index = std::ssize(calls) - 1; index >= 0; --index) {
    auto& [call, time, place] = calls[index];
    first_start_from[index] = first_ns = std::min(first_ns, time.start_ns.value_or(first_ns));
    if (index + 1 < step_end && calls[index + 1].call.step != call.step) step_end = index + 1;
    if (!time.start_ns) continue;
    const bool blocks = call.stream && call.stream == compute_stream;
    const auto clear =
        std::lower_bound(first_start_from.begin() + (call.step && !blocks ? step_end : index + 1),
                         first_start_from.end(), *time.start_ns + *time.duration_ns);
    call.wait_after = static_cast<int32_t>(clear - first_start_from.begin() - index - 1);
    if (blocks) place.awaited_ns = place.returned_ns;
    inferred += blocks ? 0 : 1;
  }
  notes.Add(NoteId::kWaitsInferred,
            "Where some calls are waited for was not recorded, and follows from their order.",
            inferred);
}

class NcclRankBuilder {
 public:
  NcclRankBuilder(NsightCapture& capture, CapturedProcess& process, int32_t device, bool is_alone)
      : capture_(capture),
        process_(process),
        work_(TakeWork(capture, process, device)),
        rank_{.placed = {.pid = process.pid, .device = device}} {
    for (const NcclPayload& payload : process.nccl_communicators) {
      if (is_alone || payload.device.value_or(device) == device) AddCommunicator(payload);
    }
  }

  CapturedRank Build(std::span<const IssuedLaunch> launches) && {
    for (const IssuedLaunch& launch : launches) Add(launch);
    RankRecording& recording = rank_.placed.recording;
    PlaceInRegions(process_.pid, work_, calls_, recording.blocks);
    const int64_t untimed =
        std::ranges::count_if(calls_, [](const PlacedCall& call) { return !call.time.start_ns; });
    std::optional<RecordedWork::Result> graph;
    if (untimed == std::ssize(calls_)) {
      UseEnqueueTimes(recording);
    } else {
      recording.clock = Clock::kDevice;
      capture_.notes.Add(NoteId::kUntimedCalls, "The profiler did not time some calls' kernels.",
                         untimed);
      PlaceWaits(calls_, work_.compute_stream, capture_.notes);
      // Without the compute, a graph would claim that there was none.
      if (work_.compute_stream) graph = GraphOfDeviceCalls(work_, calls_);
    }
    RecordCalls(capture_, calls_, std::move(graph), recording);
    return std::move(rank_);
  }

 private:
  // Calls without an id are on one communicator, if the process made only such as are alike.
  void AddCommunicator(const NcclPayload& payload) {
    if (payload.parent != 0) {
      rank_.splits[IdOfHash(payload.communicator)] = {payload.key.value_or(0),
                                                      payload.position.value_or(0)};
    }
    const uint64_t hash = payload.parent != 0 ? payload.parent : payload.communicator;
    const Communicator made{IdOfHash(hash), payload.position, payload.size};
    std::vector<Communicator>& all = rank_.placed.communicators;
    if (made.size == 0) return;
    const auto [slot, is_new] = slots_.try_emplace({hash, 0}, all.size());
    if (is_new) {
      all.push_back(made);
    } else if (hash != 0 && !all[slot->second].position) {
      all[slot->second] = made;
    } else if (hash == 0 && (all[slot->second].size != made.size ||
                             all[slot->second].position != made.position)) {
      all[slot->second] = {};
      all.push_back(made);  // It may still give the rank.
    }
  }

  int32_t SlotOf(const IssuedCall& call) {
    const NcclPayload& payload = call.payload;
    const Maybe<int32_t> size = payload.size == 0 ? Maybe<int32_t>() : payload.size;
    std::vector<Communicator>& all = rank_.placed.communicators;
    const auto [slot, is_new] = slots_.try_emplace(
        {payload.communicator, payload.communicator == 0 ? size.value_or(0) : 0}, all.size());
    if (is_new) all.push_back({IdOfHash(payload.communicator)});
    if (size) all[slot->second] = {IdOfHash(payload.communicator), payload.position, size};
    return slot->second;
  }

  // The kernel's name is that of its first call, so it says nothing of coalesced ones.
  static void TakeFromKernel(const TrafficKernel& kernel, Call& call) {
    const KernelTraffic& traffic = kernel.traffic;
    if (traffic.op != call.op || traffic.library != Library::kBackend) return;
    if (call.dtype == Dtype::kUnknown &&
        Bytes(call).value_or(0) % ElementBytes(traffic.dtype) == 0) {
      call.dtype = traffic.dtype;
    }
    if (call.choice != Choice()) return;
    call.choice.algorithm = traffic.algorithm;
    if (kernel.blocks.value_or(0) <= UINT8_MAX) {
      call.choice.channels = static_cast<uint8_t>(kernel.blocks.value_or(0));
    }
  }

  Call CallOf(const IssuedCall& issued) {
    const NcclPayload& payload = issued.payload;
    Call call{.op = issued.op,
              .dtype = payload.dtype,
              .reduction = Reduces(issued.op) ? payload.reduction : Reduction::kUnknown,
              .even = issued.op == Op::kAllToAll && issued.library == Library::kBackend,
              .library = issued.library,
              .choice = payload.choice,
              .group_slot = SlotOf(issued)};
    if (HasRoot(call.op)) call.peer = payload.root;
    if (IsPointToPoint(call.op)) call.peer = payload.peer;
    if (payload.bytes) {
      SetBuffers(call, *payload.bytes, 1);
    } else if (payload.count && payload.dtype != Dtype::kUnknown) {
      SetBuffers(call, MessageBytes(*payload.count, payload.dtype), 1);
    }
    // A kernel, if there is one, replaces this with its own stream.
    if (payload.stream) {
      call.stream = streams_.try_emplace(*payload.stream, streams_.size()).first->second;
    }
    return call;
  }

  void Add(const IssuedLaunch& launch) {
    CallPlace place;
    if (const std::optional<Extent>& extent = launch.extent) {
      place = {.thread = extent->thread, .issued_ns = extent->start, .returned_ns = extent->end};
    }
    int64_t start_ns = std::numeric_limits<int64_t>::max();
    int64_t end_ns = std::numeric_limits<int64_t>::min();
    for (const int32_t kernel : launch.kernels) {
      const int32_t activity = place.activities.emplace_back(process_.kernels[kernel].activity);
      start_ns = std::min(start_ns, work_.device[activity].start_ns);
      end_ns = std::max(end_ns, work_.device[activity].end_ns);
    }
    const auto first = static_cast<int32_t>(calls_.size());
    for (const IssuedCall& issued : launch.calls) {
      auto& [call, time, own_place] =
          calls_.emplace_back(PlacedCall{CallOf(issued), issued.on_gpu, place});
      if (launch.calls.size() > 1) call.coalesced = first;
      if (launch.kernels.empty()) continue;
      time = {start_ns, end_ns - start_ns};
      call.stream = work_.device[place.activities.front()].stream;
      if (launch.calls.size() == 1) TakeFromKernel(process_.kernels[launch.kernels.front()], call);
    }
  }

  void UseEnqueueTimes(RankRecording& recording) {
    for (auto& [call, time, place] : calls_) {
      if (place.issued_ns) time = {place.issued_ns, *place.returned_ns - *place.issued_ns};
    }
    recording.clock = Clock::kHost;
    recording.enqueue_times = true;
    capture_.notes.Add(NoteId::kEnqueueTimesOnly,
                       "No call's kernel was recorded, so the times are only those of queueing the "
                       "calls; capture with -t cuda,nvtx.");
  }

  NsightCapture& capture_;
  const CapturedProcess& process_;
  ProfileWork work_;
  CapturedRank rank_;
  std::vector<PlacedCall> calls_;
  // By hash. Other libraries' calls have none, but may have a size.
  std::map<std::pair<uint64_t, int32_t>, int32_t> slots_;
  std::map<int64_t, int32_t> streams_;  // By address.
};

}  // namespace

std::vector<CapturedRank> NcclRanksOf(NsightCapture& capture, CapturedProcess& process) {
  const auto by_device = SplitByDevice(
      process, JoinKernels(process, LaunchesOfRanges(process), capture.notes), capture.notes);
  std::vector<CapturedRank> ranks;
  ranks.reserve(by_device.size());
  for (const auto& [device, launches] : by_device) {
    ranks.push_back(
        NcclRankBuilder(capture, process, device, by_device.size() == 1).Build(launches));
  }
  return ranks;
}

}  // namespace commreplay
