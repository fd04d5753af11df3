// CUDA's driver interface. The numbers are those of cuda.h, and not taken from the product.

#include <sched.h>

#include <chrono>
#include <cstring>
#include <utility>

#include "tests/stand_in/device.h"
#include "tests/stand_in/settings.h"

namespace stand_in {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kNoDevice = 100;
constexpr int kNotReady = 600;
constexpr size_t kMemoryBytes = size_t{1} << 30;
constexpr size_t kLittleMemoryBytes = 256 << 10;
constexpr int kL2CacheBytes = 64 << 10;

struct Event {
  bool is_timed = false;
  int64_t records = 0;
  int64_t completions = 0;
  std::chrono::steady_clock::time_point time;
  // Recorded in a capture, and not as a node: it orders streams there, and is of no other use.
  bool is_captured = false;
  std::map<Stream*, int> nodes_before;
};

int CountGpus() { return Setting("STAND_IN_GPUS", 4); }

void RequireSetUp() {
  Require(TheDevice().ordinal >= 0, "no context is current");
  Require(!TheDevice().has_communicated, "something is allocated after the first call");
}

// The host polls, and the device's thread needs a core.
int Readiness(bool is_ready) {
  if (!is_ready) usleep(50);
  return is_ready ? 0 : kNotReady;
}

int Copy(void* to, const void* from, size_t bytes, const void* on_device) {
  const auto lock = LockDevice();
  Require(TheDevice().unfinished_kernels == 0, "the host touches memory during a call");
  TheDevice().RequireAllocated(on_device, bytes);
  std::memcpy(to, from, bytes);
  return 0;
}

}  // namespace

extern "C" {

int cuGetErrorString(int /*code*/, const char** text) {
  *text = "the stand-in refuses";
  return 0;
}

int cuInit(unsigned /*flags*/) { return CountGpus() > 0 ? 0 : kNoDevice; }

int cuDriverGetVersion(int* version) {
  *version = Setting("STAND_IN_CUDA_VERSION", 12090);
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = CountGpus();
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  Require(ordinal >= 0 && ordinal < CountGpus(), "no such device");
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::snprintf(name, size, "stand-in (not a GPU)");
  return 0;
}

int cuDeviceGetUuid_v2(char* uuid, int device) {
  std::memset(uuid, 0, 16);
  gethostname(uuid, 15);
  uuid[15] = static_cast<char>(device);
  return 0;
}

int cuDeviceGetPCIBusId(char* id, int size, int device) {
  std::snprintf(id, size, "0000:%02d:00.0", device);
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  Require(attribute == 38 || attribute == 75, "no such attribute");
  *value = attribute == 38 ? kL2CacheBytes : 9;
  return 0;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) {
  *context = device + 1;
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  const auto lock = LockDevice();
  Require(TheDevice().streams.empty() && TheDevice().allocations.empty(), "something is leaked");
  return 0;
}

int cuCtxSetCurrent(intptr_t context) {
  TheDevice().ordinal = static_cast<int>(context) - 1;
  return 0;
}

int cuCtxGetDevice(int* device) {
  Require(TheDevice().ordinal >= 0, "no context is current");
  *device = TheDevice().ordinal;
  return 0;
}

int cuCtxSynchronize() {
  for (;; sched_yield()) {
    const auto lock = LockDevice();
    TheDevice().RequireMayWait();
    if (TheDevice().IsIdle()) break;
  }
  Log("synchronize");
  return 0;
}

int cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes) {
  *total_bytes = kMemoryBytes;
  *free_bytes = IsChosen("STAND_IN_FULL_RANK") ? kLittleMemoryBytes : kMemoryBytes;
  return 0;
}

int cuMemAlloc_v2(std::byte** memory, size_t bytes) {
  const auto lock = LockDevice();
  RequireSetUp();
  if (bytes > kMemoryBytes) return kOutOfMemory;
  Log(fmt::format("allocate {}", bytes));
  *memory = new std::byte[bytes];
  TheDevice().allocations[*memory] = bytes;
  return 0;
}

int cuMemFree_v2(std::byte* memory) {
  const auto lock = LockDevice();
  Require(TheDevice().allocations.erase(memory) == 1, "freed memory was not allocated");
  delete[] memory;
  return 0;
}

int cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  RequireSetUp();
  Require(flags == 2, "host memory is not mapped for the device");
  *memory = std::malloc(bytes);
  return 0;
}

int cuMemFreeHost(void* memory) {
  std::free(memory);
  return 0;
}

int cuMemHostGetDevicePointer_v2(void** on_device, void* on_host, unsigned /*flags*/) {
  *on_device = on_host;
  return 0;
}

int cuMemsetD8_v2(void* memory, unsigned char value, size_t bytes) {
  return Copy(memory, std::string(bytes, static_cast<char>(value)).data(), bytes, memory);
}

int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return Copy(to, from, bytes, to); }

int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
  return Copy(to, from, bytes, from);
}

int cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  const auto lock = LockDevice();
  RequireSetUp();
  *stream = new Stream;
  TheDevice().streams.insert(*stream);
  return 0;
}

int cuStreamDestroy_v2(Stream* stream) {
  const auto lock = LockDevice();
  Require(stream->tasks.empty(), "a busy stream is destroyed");
  TheDevice().streams.erase(stream);
  delete stream;
  return 0;
}

int cuStreamQuery(Stream* stream) {
  auto lock = LockDevice();
  Require(TheDevice().capture == nullptr, "a stream is queried during a capture");
  const bool is_idle = stream->tasks.empty();
  lock.unlock();
  Log("query");
  return Readiness(is_idle);
}

int cuStreamWaitValue32_v2(Stream* stream, uint32_t* word, uint32_t value, unsigned flags) {
  const auto lock = LockDevice();
  Require(flags == 0 && TheDevice().capture == nullptr, "an unexpected wait for a value");
  stream->gate = word;
  stream->gate_opens_at = value;
  stream->tasks.emplace_back(
      [word, value] { return static_cast<int32_t>(std::atomic_ref(*word) - value) >= 0; });
  return 0;
}

int cuEventCreate(Event** event, unsigned flags) {
  RequireSetUp();
  *event = new Event{.is_timed = (flags & 2) == 0};
  return 0;
}

int cuEventDestroy_v2(Event* event) {
  delete event;
  return 0;
}

int cuEventRecordWithFlags(Event* event, Stream* stream, unsigned flags) {
  const auto lock = LockDevice();
  Device& device = TheDevice();
  Require(device.open_groups == 0, "an event is recorded inside a group");
  Require(flags == 0 || device.capture != nullptr, "an event becomes a node outside a capture");
  device.Submit(stream, [event, stream] {
    stream->tasks.emplace_back([event, record = ++event->records] {
      event->completions = std::max(event->completions, record);
      event->time = std::chrono::steady_clock::now();
      return true;
    });
  });
  event->is_captured = device.capture != nullptr && flags == 0;
  if (event->is_captured) event->nodes_before = device.captured_streams[stream];
  return 0;
}

int cuStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
  const auto lock = LockDevice();
  Device& device = TheDevice();
  Require(event->is_captured == (device.capture != nullptr), "a wait crosses a capture's edge");
  Require(event->is_captured || event->records > 0, "a wait for an event that was not recorded");
  if (event->is_captured) {
    for (const auto& [other, nodes] : event->nodes_before) {
      int& known = device.captured_streams[stream][other];
      known = std::max(known, nodes);
    }
  }
  device.Submit(stream, [event, stream] {
    stream->tasks.emplace_back(
        [event, record = event->records] { return event->completions >= record; });
  });
  return 0;
}

int cuEventQuery(Event* event) {
  auto lock = LockDevice();
  Require(!event->is_captured, "a captured event is queried");
  const bool is_complete = event->completions == event->records;
  lock.unlock();
  Log("query");
  return Readiness(is_complete);
}

int cuEventElapsedTime(float* time_ms, Event* from, Event* to) {
  const auto lock = LockDevice();
  for (const Event* event : {from, to}) {
    Require(event->is_timed && !event->is_captured && event->records > 0, "an event holds no time");
    if (event->completions < event->records) return kNotReady;
  }
  *time_ms = std::chrono::duration<float, std::milli>(to->time - from->time).count();
  return 0;
}

int cuStreamBeginCapture_v2(Stream* stream, int /*mode*/) {
  const auto lock = LockDevice();
  TheDevice().capture = new Graph;
  TheDevice().captured_streams = {{stream, {}}};
  return 0;
}

int cuStreamEndCapture(Stream* stream, Graph** graph) {
  const auto lock = LockDevice();
  auto& captured = TheDevice().captured_streams;
  for (auto& [other, nodes] : captured) {
    Require(captured[stream][other] == nodes[other], "a capture ends with a stream unjoined");
  }
  *graph = std::exchange(TheDevice().capture, nullptr);
  return 0;
}

int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, uint64_t /*flags*/) {
  *executable = new Graph(*graph);
  return 0;
}

int cuGraphDestroy(Graph* graph) {
  delete graph;
  return 0;
}

int cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }

int cuGraphLaunch(Graph* executable, Stream* /*stream*/) {
  const auto lock = LockDevice();
  Log("launch_graph");
  for (const std::function<void()>& enqueue : *executable) enqueue();
  return 0;
}

}  // extern "C"

}  // namespace stand_in
