// NCCL's interface. The numbers are those of nccl.h, and not taken from the product.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <list>
#include <memory>
#include <utility>

#include "tests/stand_in/arithmetic.h"
#include "tests/stand_in/device.h"
#include "tests/stand_in/exchange.h"
#include "tests/stand_in/profiler.h"
#include "tests/stand_in/registration.h"
#include "tests/stand_in/settings.h"

namespace stand_in {
namespace {

constexpr int kInvalidUsage = 5;
constexpr int kRemoteError = 6;

struct UniqueId {
  char text[128];
};

// The calls of one group, as a kernel on a stream.
struct Kernel {
  std::vector<Call> calls;
  std::vector<Exchange> exchanges;
  std::map<Communicator*, int64_t> turns;
  int64_t number = 0;
  bool has_started = false;
  ProfiledKernel profile;
};

std::vector<Call> group_calls;
Stream* group_stream = nullptr;
int64_t launched_kernels = 0;
int64_t started_kernels = 0;
std::list<const Kernel*> running_kernels;
std::atomic<bool> is_joining = false;

bool HasImplicitOrder() {
  return NcclVersion() >= 22600 && Setting("NCCL_LAUNCH_ORDER_IMPLICIT", 0) != 0;
}

bool Overlap(const char* a, size_t a_bytes, const char* b, size_t b_bytes) {
  return a_bytes > 0 && b_bytes > 0 && a < b + b_bytes && b < a + a_bytes;
}

void RequireApart(const Call& a, const Call& b) {
  Require(!Overlap(a.out, a.out_bytes, b.in, b.in_bytes) &&
              !Overlap(b.out, b.out_bytes, a.in, a.in_bytes) &&
              !Overlap(a.out, a.out_bytes, b.out, b.out_bytes),
          "calls that are in flight together share a buffer");
}

// All processes of a host have the same steady clock.
void LogTimeIfAHostIsSlow(const char* what) {
  if (Setting("STAND_IN_SLOW_HOST_RANK", -1) < 0) return;
  Log(fmt::format("{} {}", what, std::chrono::steady_clock::now().time_since_epoch().count()));
}

bool TryToStart(Kernel& kernel) {
  if (HasImplicitOrder() && kernel.number != started_kernels) return false;
  for (const auto& [communicator, turn] : kernel.turns) {
    if (communicator->ended_launches != turn) return false;
  }
  Require(running_kernels.empty() || HasImplicitOrder(),
          "two communicators are in flight with nothing to order them");
  for (const Call& call : kernel.calls) {
    for (const Call& other : kernel.calls) {
      if (&other != &call) RequireApart(call, other);
    }
    for (const Kernel* running : running_kernels) {
      for (const Call& other : running->calls) RequireApart(call, other);
    }
  }
  ++started_kernels;
  LogTimeIfAHostIsSlow("started");
  kernel.profile.Start();
  running_kernels.push_back(&kernel);
  return kernel.has_started = true;
}

bool Advance(Kernel& kernel) {
  for (const auto& [communicator, turn] : kernel.turns) {
    if (communicator->is_aborted || communicator->error != 0) return false;
  }
  if (!kernel.has_started && !TryToStart(kernel)) return false;
  bool has_ended = true;
  for (Exchange& exchange : kernel.exchanges) has_ended &= exchange.Advance();
  if (!has_ended) return false;
  for (const auto& [communicator, turn] : kernel.turns) ++communicator->ended_launches;
  kernel.profile.End();
  running_kernels.remove(&kernel);
  --TheDevice().unfinished_kernels;
  return true;
}

void Enqueue(const std::vector<Call>& calls, Stream* stream, bool is_replay) {
  static int all_reduces = 0;
  const auto kernel =
      std::make_shared<Kernel>(Kernel{.calls = calls, .number = launched_kernels++});
  for (const Call& call : calls) {
    const auto collectives = std::ranges::count_if(calls, [&](const Call& other) {
      return other.communicator == call.communicator && !other.is_message();
    });
    kernel->exchanges.emplace_back(call, fmt::format("in a group of {}", collectives));
    if (kernel->turns.emplace(call.communicator, call.communicator->launches).second) {
      ++call.communicator->launches;
    }
    if (call.name == "all_reduce" && ++all_reduces == kFailingCall &&
        IsChosen("STAND_IN_FAILING_RANK")) {
      call.communicator->error = kRemoteError;
    }
  }
  kernel->profile.Launch(calls, is_replay);
  ++TheDevice().unfinished_kernels;
  LogTimeIfAHostIsSlow("queued");
  stream->tasks.emplace_back([kernel] { return Advance(*kernel); });
}

void LaunchGroup() {
  std::vector<Call> calls = std::exchange(group_calls, {});
  if (calls.empty()) return;
  Device& device = TheDevice();
  std::map<std::pair<Communicator*, int>, int> new_directions;
  for (const Call& call : calls) {
    const std::string connection = fmt::format("{} {}", call.name, call.peer);
    if (!call.communicator->connections.insert(connection).second) continue;
    device.RequireMayWait();
    if (call.is_message()) ++new_directions[{call.communicator, call.peer}];
  }
  for (Call& call : calls) call.new_directions = new_directions[{call.communicator, call.peer}];
  device.has_communicated = true;
  Log(fmt::format("launch {} calls={} bytes={} held={} in_place={} reduction={} memory={} in={}",
                  calls[0].name, calls.size(), calls[0].in_bytes, group_stream->is_held(),
                  calls[0].is_in_place(), calls[0].reduction, MemoryOf(calls[0]),
                  static_cast<const void*>(calls[0].in)));
  device.Submit(group_stream,
                [calls, stream = group_stream, is_captured = device.capture != nullptr] {
                  Enqueue(calls, stream, is_captured);
                });
  ProfileGroupEnd();
}

// Only behind a gate, where it matters, does the driver's queue have a limit.
void AwaitRoom(const Stream& stream) {
  const auto is_full = [&] {
    const auto lock = LockDevice();
    return stream.is_held() && std::ssize(stream.tasks) >= Setting("STAND_IN_QUEUE_TASKS", 1024);
  };
  while (is_full()) usleep(1000);
}

// The buffers hold so many times `count` elements.
int Issue(Call call, size_t in_shares, size_t out_shares, Stream* stream) {
  AwaitRoom(*stream);
  if (IsChosen("STAND_IN_SLOW_HOST_RANK")) usleep(2000);
  const auto lock = LockDevice();
  Device& device = TheDevice();
  Require(!call.communicator->is_aborted, "an aborted communicator is used");
  const bool needs_peer = call.is_message() || call.name == "broadcast" || call.name == "reduce";
  Require(!needs_peer || (call.peer >= 0 && call.peer < call.communicator->size), "no such peer");
  Require(call.reduction < 5, "no such reduction");
  call.in_bytes = in_shares * call.count * ElementBytes(call.type);
  call.out_bytes = out_shares * call.count * ElementBytes(call.type);
  device.RequireAllocated(call.in, call.in_bytes);
  device.RequireAllocated(call.out, call.out_bytes);
  Require(!Overlap(call.in, call.in_bytes, call.out, call.out_bytes) || call.is_in_place(),
          "an input overlaps an output");
  Require(group_calls.empty() || stream == group_stream, "a group spans streams");
  group_stream = stream;
  if (call.count > 0 || call.is_message()) ProfileCall(group_calls.emplace_back(call), stream);
  if (device.open_groups == 0) LaunchGroup();
  return 0;
}

}  // namespace

extern "C" {

int ncclGetVersion(int* version) {
  *version = NcclVersion();
  return 0;
}

const char* ncclGetErrorString(int code) {
  return code == kRemoteError ? "remote process exited or there was a network error"
                              : "invalid usage";
}

const char* ncclGetLastError(Communicator* /*unused*/) { return ""; }

int ncclGetUniqueId(UniqueId* id) {
  static int made = 0;
  if (std::getenv("NCCL_DEBUG") != nullptr) std::puts("NCCL version of the stand-in+cuda12.9");
  std::snprintf(id->text, sizeof id->text, "%d-%d", getpid(), made++);
  return 0;
}

int ncclCommInitRank(Communicator** made, int size, UniqueId id, int position) {
  Require(TheDevice().open_groups == 0, "a communicator is made inside a group");
  Require(TheDevice().ordinal >= 0 && position >= 0 && position < size, "a bad rank or no context");
  auto communicator = std::make_unique<Communicator>(Communicator{id.text, size, position});
  char host[64] = {};
  gethostname(host, sizeof host - 1);
  const char* claimed_host = std::getenv("NCCL_HOSTID");
  is_joining = true;
  const std::vector<std::string> gpus = Meet(
      *communicator,
      fmt::format("{} {}", claimed_host != nullptr ? claimed_host : host, TheDevice().ordinal));
  is_joining = false;
  if (std::ssize(std::set(gpus.begin(), gpus.end())) < size) return kInvalidUsage;
  Log(fmt::format("join size={}", size));
  ProfileJoin(*communicator);
  *made = communicator.release();
  return 0;
}

int ncclCommDestroy(Communicator* communicator) {
  const auto lock = LockDevice();
  Require(communicator->launches == communicator->ended_launches,
          "a busy communicator is destroyed");
  Require(communicator->registrations.empty(), "a registration outlives its communicator");
  ProfileDestroy(*communicator);
  delete communicator;
  return 0;
}

int ncclCommAbort(Communicator* communicator) {
  const auto lock = LockDevice();
  Require(!is_joining && TheDevice().open_groups == 0, "an abort comes during a call");
  communicator->is_aborted = true;
  Log("abort");
  return 0;
}

int ncclCommGetAsyncError(Communicator* communicator, int* code) {
  const auto lock = LockDevice();
  Require(!communicator->is_aborted, "an aborted communicator is used");
  *code = communicator->error;
  return 0;
}

int ncclGroupStart() {
  const auto lock = LockDevice();
  ++TheDevice().open_groups;
  return 0;
}

int ncclGroupEnd() {
  const auto lock = LockDevice();
  Require(TheDevice().open_groups > 0, "a group ends that has not started");
  if (--TheDevice().open_groups == 0) LaunchGroup();
  return 0;
}

int ncclAllReduce(const char* in, char* out, size_t count, int type, int reduction,
                  Communicator* group, Stream* stream) {
  return Issue({"all_reduce", group, in, 0, out, 0, count, type, reduction}, 1, 1, stream);
}

int ncclAllGather(const char* in, char* out, size_t count, int type, Communicator* group,
                  Stream* stream) {
  return Issue({"all_gather", group, in, 0, out, 0, count, type}, 1, group->size, stream);
}

int ncclReduceScatter(const char* in, char* out, size_t count, int type, int reduction,
                      Communicator* group, Stream* stream) {
  return Issue({"reduce_scatter", group, in, 0, out, 0, count, type, reduction}, group->size, 1,
               stream);
}

int ncclBroadcast(const char* in, char* out, size_t count, int type, int root, Communicator* group,
                  Stream* stream) {
  return Issue({"broadcast", group, in, 0, out, 0, count, type, -1, root},
               group->position == root ? 1 : 0, 1, stream);
}

int ncclReduce(const char* in, char* out, size_t count, int type, int reduction, int root,
               Communicator* group, Stream* stream) {
  return Issue({"reduce", group, in, 0, out, 0, count, type, reduction, root}, 1,
               group->position == root ? 1 : 0, stream);
}

int ncclSend(const char* in, size_t count, int type, int peer, Communicator* group,
             Stream* stream) {
  return Issue({"send", group, in, 0, nullptr, 0, count, type, -1, peer}, 1, 0, stream);
}

int ncclRecv(char* out, size_t count, int type, int peer, Communicator* group, Stream* stream) {
  return Issue({"recv", group, nullptr, 0, out, 0, count, type, -1, peer}, 0, 1, stream);
}

}  // extern "C"

}  // namespace stand_in
