#include "tests/stand_in/profiler.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "tests/stand_in/arithmetic.h"
#include "tests/stand_in/profiler_interface.h"
#include "tests/stand_in/settings.h"

namespace stand_in {
namespace {

constexpr size_t kSmallBytes = 4096;
constexpr uint64_t kChannelLagNs = 100;  // Between the stamps of two channels.

void* library = nullptr;
const PluginTable* plugin = nullptr;
int version = 0;
int mask = 0;
int communicators = 0;
void* user_group = nullptr;
bool is_in_user_group = false;

// NCCL's own thread, which hands on the channels' stamps some time after the device left them.
class Proxy {
 public:
  static Proxy& The() {
    static Proxy* const proxy = new Proxy;  // Its thread runs until the process ends.
    return *proxy;
  }

  void Post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }

  void AwaitIdle() {
    for (;; usleep(200)) {
      const std::lock_guard lock(mutex_);
      if (tasks_.empty()) return;
    }
  }

 private:
  Proxy() {
    std::thread([this] {
      for (;; usleep(1000)) {
        const std::lock_guard lock(mutex_);
        for (; !tasks_.empty(); tasks_.pop_front()) tasks_.front()();
      }
    }).detach();
  }

  std::mutex mutex_;
  std::deque<std::function<void()>> tasks_;
};

void Load() {
  const char* path = std::getenv("NCCL_PROFILER_PLUGIN");
  if (path == nullptr || NcclVersion() < 22300) return;
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  Require(library != nullptr, "the profiler plugin does not load");
  constexpr std::array kFirstReleases = {22300, 22400, 22600, 22700, 22800, 22900, 23100};
  version = static_cast<int>(std::ranges::upper_bound(kFirstReleases, NcclVersion()) -
                             kFirstReleases.begin());
  for (; version > 0; --version) {
    plugin = static_cast<const PluginTable*>(
        dlsym(library, fmt::format("ncclProfiler_v{}", version).c_str()));
    if (plugin != nullptr) return Log(fmt::format("profiler version={}", version));
  }
  Breach("the profiler plugin has no version that this NCCL knows");
}

// What a version lacks holds rubbish, as does a handle that the plugin does not set.
Descriptor Describe(EventType type, void* parent) {
  Descriptor descriptor;
  std::memset(&descriptor, 0xa5, sizeof descriptor);
  descriptor.type = version == 4 ? descriptor.type << 8 | type : type;
  descriptor.parent = parent;
  descriptor.rank = 0;
  return descriptor;
}

void* StartEvent(void* context, Descriptor descriptor) {
  void* handle = &descriptor;
  Require(plugin->start(context, &handle, &descriptor) == 0 && handle != &descriptor,
          "the profiler plugin fails, or sets no handle");
  return handle;
}

void StopEvent(void* handle) {
  if (handle != nullptr) plugin->stop(handle);
}

const char* FunctionName(const Call& call) {
  static const std::map<std::string_view, const char*> names = {{"all_reduce", "AllReduce"},
                                                                {"all_gather", "AllGather"},
                                                                {"reduce_scatter", "ReduceScatter"},
                                                                {"broadcast", "Broadcast"},
                                                                {"reduce", "Reduce"},
                                                                {"send", "Send"},
                                                                {"recv", "Recv"}};
  return names.at(call.name);
}

const char* TypeName(int type) {
  constexpr std::array kNames = {"ncclInt8",    "ncclUint8",    "ncclInt32",      "ncclUint32",
                                 "ncclInt64",   "ncclUint64",   "ncclFloat16",    "ncclFloat32",
                                 "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3", "ncclFloat8e5m2"};
  return type == 1 && NcclVersion() < 23100 ? "Unknown" : kNames.at(type);
}

size_t BytesOf(const Call& call) { return call.count * ElementBytes(call.type); }
uint8_t ChannelsOf(const Call& call) { return BytesOf(call) <= kSmallBytes ? 1 : 4; }
bool IsToItself(const Call& call) {
  return call.is_message() && call.peer == call.communicator->position;
}

bool IsProfiled(const Call& call) {
  return plugin != nullptr && mask != 0 && (call.is_message() || call.communicator->size > 1);
}

bool HasLaunchEvent(const Call& call) {
  const bool hides_broadcasts =
      NcclVersion() >= 22900 && NcclVersion() < 23100 && Setting("NCCL_ALLGATHERV_ENABLE", 1) != 0;
  return IsProfiled(call) && !(call.name == "broadcast" && hides_broadcasts);
}

void* StartLaunchEvent(const Call& call, void* kernel) {
  Descriptor event = Describe(call.is_message() ? kP2pEvent : kCollEvent,
                              version == 4 ? kernel : call.profiler_handle);
  if (call.is_message()) {
    event.p2p = {FunctionName(call),
                 call.name == "send" ? call.in : call.out,
                 TypeName(call.type),
                 call.count,
                 call.peer,
                 ChannelsOf(call),
                 kernel};
    return StartEvent(call.communicator->profiler_context, event);
  }
  const bool is_bytes = call.name == "all_gather" || call.name == "broadcast";
  const bool is_small = BytesOf(call) <= kSmallBytes;
  event.coll = {0,
                FunctionName(call),
                call.in,
                call.out,
                is_bytes ? BytesOf(call) : call.count,
                std::max(call.peer, 0),
                TypeName(is_bytes ? 0 : call.type),
                ChannelsOf(call),
                16,
                is_small && call.name == "all_reduce" ? "TREE" : "RING",
                is_small ? "LL" : "SIMPLE",
                kernel,
                nullptr,
                version < 7};
  return StartEvent(call.communicator->profiler_context, event);
}

// Each GPU's timer has an origin of its own.
uint64_t Stamp() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return now.count() + (uint64_t{1} << 60) + (static_cast<uint64_t>(Rank()) << 40);
}

}  // namespace

void ProfileJoin(Communicator& communicator) {
  const auto lock = LockDevice();
  if (communicators++ == 0) Load();
  if (plugin == nullptr) return;
  void** context = &communicator.profiler_context;
  const uint64_t id = std::hash<std::string>()(communicator.id);
  const auto [size, rank] = std::pair(communicator.size, communicator.position);
  const Logger logger = [] {};
  const int error = version < 4    ? plugin->init_v1(context, &mask)
                    : version == 4 ? plugin->init_v4(context, &mask, "", id, 1, size, rank, logger)
                                   : plugin->init_v5(context, id, &mask, "", 1, size, rank, logger);
  Require(error == 0, "the profiler plugin fails to start");
  // An operator may turn on events that the plugin did not ask for.
  if (version >= 4) StopEvent(StartEvent(*context, Describe(kProxyCtrlEvent, nullptr)));
}

void ProfileDestroy(Communicator& communicator) {
  --communicators;
  if (plugin == nullptr) return;
  Proxy::The().AwaitIdle();
  if (communicator.profiler_context != nullptr) plugin->finalize(communicator.profiler_context);
  if (communicators > 0) return;
  plugin = nullptr;
  dlclose(library);
}

void ProfileCall(Call& call, Stream* stream) {
  if (!IsProfiled(call) || version < 5) return;
  void* const context = call.communicator->profiler_context;
  const bool is_captured = TheDevice().capture != nullptr;
  if (!std::exchange(is_in_user_group, true)) {
    user_group = StartEvent(context, Describe(kGroupApiEvent, nullptr));
    if (user_group != nullptr) plugin->record(user_group, kGroupStartApiStop, nullptr);
  }
  Descriptor event = Describe(call.is_message() ? kP2pApiEvent : kCollApiEvent, user_group);
  if (call.is_message()) {
    event.p2p_api = {FunctionName(call), call.count, TypeName(call.type), stream, is_captured};
  } else {
    event.coll_api = {FunctionName(call),     call.count, TypeName(call.type),
                      std::max(call.peer, 0), stream,     is_captured};
  }
  call.profiler_handle = StartEvent(context, event);
  StopEvent(call.profiler_handle);
}

void ProfileGroupEnd() {
  if (std::exchange(is_in_user_group, false)) StopEvent(user_group);
}

void ProfiledKernel::Launch(const std::vector<Call>& calls, bool is_replay) {
  if (is_replay && (mask & kKernelChEvent) == 0) return;  // There is no network.
  for (const Call& call : calls) {
    if (!HasLaunchEvent(call)) continue;
    works_.push_back({call});
    awaits_device_ = awaits_device_ || is_replay || call.communicator->unreported_kernels > 0;
  }
  // Each communicator has a kernel of its own: collectives from the largest, then the others.
  std::ranges::stable_sort(works_, std::greater(), [](const Work& work) {
    const Call& call = work.call;
    return std::pair(call.communicator, call.is_message() ? 0 : BytesOf(call));
  });
  if (!awaits_device_) return Report();
  for (const Work& work : works_) ++work.call.communicator->unreported_kernels;
}

void ProfiledKernel::Report() {
  for (auto first = works_.begin(), end = first; first != works_.end(); first = end) {
    const Communicator* communicator = first->call.communicator;
    void* const kernel = StartEvent(communicator->profiler_context, Describe(kGroupEvent, nullptr));
    for (; end != works_.end() && end->call.communicator == communicator; ++end) {
      if (kernel != nullptr || version > 4) end->handle = StartLaunchEvent(end->call, kernel);
    }
    for (auto work = first; work != end; ++work) StopEvent(work->handle);
    StopEvent(kernel);
  }
}

void ProfiledKernel::Start() {
  if (awaits_device_) {
    Report();
    for (const Work& work : works_) --work.call.communicator->unreported_kernels;
  }
  std::erase_if(works_, [](const Work& work) {
    return IsToItself(work.call) || (mask & kKernelChEvent) == 0;
  });
  start_stamp_ = Stamp();
  for (const Work& work : works_) {
    Proxy::The().Post(
        [work, context = work.call.communicator->profiler_context, stamp = start_stamp_] {
          for (uint8_t channel = ChannelsOf(work.call); channel-- > 0;) {
            Descriptor event = Describe(kKernelChEvent, work.handle);
            event.kernel_ch = {channel, stamp + channel * kChannelLagNs};
            work.channels->push_back(StartEvent(context, event));
          }
        });
  }
}

void ProfiledKernel::End() {
  const uint64_t end_stamp = Stamp();
  for (const Work& work : works_) {
    Log(fmt::format("ran {} ns={}", work.call.name, end_stamp - start_stamp_));
    Proxy::The().Post([work, stamp = end_stamp]() mutable {
      for (void* channel : *work.channels) {
        if (channel != nullptr) plugin->record(channel, kKernelChStop, &stamp);
        StopEvent(channel);
        stamp -= kChannelLagNs;
      }
    });
  }
}

}  // namespace stand_in
