// The entry points by which NCCL loads the recorder; it takes the newest version that it knows.
// All report success, since NCCL miscounts its references to a plugin whose start fails.

#include <cerrno>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "record/nccl/recorder.h"
#include "record/nccl/surroundings.h"

namespace commreplay::record::nccl {
namespace {

constexpr const char* kName = "commreplay";

// These are never freed: a thread that NCCL shares among communicators may outlive one of them.
struct Context {
  CommunicatorRecorder recorder;
  Context* older;
};

std::mutex start_mutex;
Context* newest_context = nullptr;
Writer* process_writer = nullptr;
bool wants_gpu_times = true;

// Null if the process is not to be recorded, or cannot be. Hold start_mutex.
Writer* TheWriter(const HostLibrary& library) {
  static bool has_tried = false;
  if (has_tried && (process_writer == nullptr || !process_writer->is_inherited())) {
    return process_writer;
  }
  has_tried = true;
  const std::optional<Settings> settings = SettingsFromEnvironment();
  process_writer = settings ? Writer::Open(Source::kNccl, *settings) : nullptr;
  if (process_writer == nullptr) return nullptr;
  process_writer->SetLibraryVersion(library.version);
  wants_gpu_times = settings->gpu_times;
  return process_writer;
}

// The mask stays as it is for good, even after the window. NCCL counts a channel's stamps on the
// host and on the GPU, and a change can part the two counts.
int EventMask(int version) {
  return kKernel | kCollective | kTransfer | (wants_gpu_times ? kChannel : 0) |
         (version >= 5 ? kUserGroup | kCollectiveCall | kTransferCall : 0) |
         (version >= 6 ? kCopyEngineCollective : 0);
}

int Join(CommunicatorRecord communicator, Logger in_nccl, void** context, int* mask) {
  *context = nullptr;
  const HostLibrary library = LibraryAt(reinterpret_cast<const void*>(in_nccl));
  IdentifyGpu(communicator);
  const std::lock_guard lock(start_mutex);
  Writer* const writer = TheWriter(library);
  if (writer == nullptr || communicator.size < 1) return 0;
  communicator.has_gpu_times = wants_gpu_times ? 1 : 0;
  communicator.stamps_are_ticks = library.is_rccl ? 1 : 0;
  const CommunicatorRecord* const record = writer->Append(communicator);
  if (record == nullptr) return 0;
  std::unique_ptr<uint32_t[]> counts(new (std::nothrow) uint32_t[size_t{2} * communicator.size]());
  Context* const made = counts ? new (std::nothrow)
                                     Context{{*writer, *record, std::move(counts)}, newest_context}
                               : nullptr;
  if (made == nullptr) {
    writer->StopBecause(Stop::kCannotWrite, ENOMEM);
    return 0;
  }
  newest_context = made;
  *context = &made->recorder;
  *mask = EventMask(communicator.interface_version);
  return 0;
}

int InitV4(void** context, int* mask, const char* /*name*/, uint64_t id, int /*nodes*/, int size,
           int position, Logger logger) {
  return Join({.interface_version = 4, .id = id, .position = position, .size = size}, logger,
              context, mask);
}

template <uint8_t kVersion>
int Init(void** context, uint64_t id, int* mask, const char* /*name*/, int /*nodes*/, int size,
         int position, Logger logger) {
  return Join({.interface_version = kVersion, .id = id, .position = position, .size = size}, logger,
              context, mask);
}

// NCCL 2.23 to 2.26 do not describe their communicators. The file is there to say so.
int Refuse(void** context, int* mask) {
  *context = nullptr;
  *mask = 0;
  const HostLibrary library = LibraryAt(__builtin_return_address(0));
  const std::lock_guard lock(start_mutex);
  const Writer* const earlier = process_writer;
  Writer* const writer = TheWriter(library);
  if (writer == nullptr || writer == earlier) return 0;
  const std::string reason = "NCCL " + (library.version.empty() ? "" : library.version + " ") +
                             "is older than 2.27; upgrade it, or take its log instead";
  writer->SetLibraryVersion(reason);
  writer->StopBecause(Stop::kUnsupported);
  Say("nothing is recorded: %s", reason.c_str());
  return 0;
}

// A group's handle is its recorder's address plus one, which tells it from a record's.
void* HandleOfGroup(CommunicatorRecorder& recorder) {
  return reinterpret_cast<char*>(&recorder) + 1;
}

CommunicatorRecorder* GroupOf(void* handle) {
  if (reinterpret_cast<uintptr_t>(handle) % 2 == 0) return nullptr;
  return reinterpret_cast<CommunicatorRecorder*>(static_cast<char*>(handle) - 1);
}

template <typename Descriptor>
void* HandleOf(CommunicatorRecorder& recorder, const Descriptor& event) {
  auto* const parent = static_cast<CallRecord*>(event.parent);
  CallRecord* const issued = std::is_same_v<Descriptor, EventV4> ? nullptr : parent;
  switch (static_cast<uint64_t>(event.type)) {
    case kUserGroup:
      recorder.StartGroup();
      return HandleOfGroup(recorder);
    case kCollectiveCall:
      return recorder.Issue(GroupOf(event.parent), event.collective_call);
    case kTransferCall:
      return recorder.Issue(GroupOf(event.parent), event.transfer_call);
    case kKernel:
      recorder.StartKernel();
      return &recorder;  // Without a handle, NCCL 2.27 reports none of the kernel's calls.
    case kCollective:
      return recorder.Launch(issued, event.collective);
    case kTransfer:
      return recorder.Launch(issued, event.transfer);
    case kCopyEngineCollective:
      recorder.LaunchOnCopyEngine(issued, event.collective);
      return nullptr;
    case kChannel:
      if (parent != nullptr) recorder.StartChannel(*parent, event.channel.start_stamp);
      return parent;
    default:
      return nullptr;  // An operator can turn other events on from outside.
  }
}

template <typename Descriptor>
int StartEvent(void* context, void** handle, Descriptor* event) {
  *handle = nullptr;
  if constexpr (!std::is_void_v<Descriptor>) {
    if (context != nullptr)
      *handle = HandleOf(*static_cast<CommunicatorRecorder*>(context), *event);
  }
  return 0;
}

int StopEvent(void* handle) {
  if (CommunicatorRecorder* const group = GroupOf(handle)) group->EndGroup();
  return 0;
}

int RecordState(void* handle, int state, StateArguments* arguments) {
  if (state == kChannelEnded && handle != nullptr) {
    CommunicatorRecorder::EndChannel(*static_cast<CallRecord*>(handle), arguments->end_stamp);
  }
  return 0;
}

int Finalize(void* /*context*/) { return 0; }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
ProfilerV1 ncclProfiler_v1 = {kName, Refuse, StartEvent, StopEvent, RecordState, Finalize};
ProfilerV4 ncclProfiler_v4 = {kName, InitV4, StartEvent, StopEvent, RecordState, Finalize};
ProfilerV5 ncclProfiler_v5 = {kName, Init<5>, StartEvent, StopEvent, RecordState, Finalize};
ProfilerV5 ncclProfiler_v6 = {kName, Init<6>, StartEvent, StopEvent, RecordState, Finalize};
ProfilerV5 ncclProfiler_v7 = {kName, Init<7>, StartEvent, StopEvent, RecordState, Finalize};
}
#pragma GCC visibility pop

}  // namespace commreplay::record::nccl
