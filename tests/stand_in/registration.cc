// NCCL's registered buffers and symmetric windows.

#include "tests/stand_in/registration.h"

#include <algorithm>
#include <cstddef>
#include <set>

#include "tests/stand_in/device.h"
#include "tests/stand_in/settings.h"

namespace stand_in {
namespace {

constexpr int kSymmetric = 1;

std::set<const char*> own_allocations;
int open_registrations = 0;

const Registration* Find(const Call& call, const char* buffer, size_t bytes) {
  for (const Registration& one : call.communicator->registrations) {
    if (buffer >= one.start && buffer + bytes <= one.start + one.bytes) return &one;
  }
  return nullptr;
}

Registration* Add(Communicator& communicator, const Registration& registration) {
  const auto lock = LockDevice();
  Require(own_allocations.contains(registration.start), "registered memory is not NCCL's own");
  TheDevice().RequireAllocated(registration.start, registration.bytes);
  ++open_registrations;
  return &communicator.registrations.emplace_back(registration);
}

int Remove(Communicator& communicator, const Registration* registration, bool is_window) {
  const auto lock = LockDevice();
  Require(communicator.registrations.remove_if([&](const Registration& one) {
    return &one == registration && one.is_window == is_window;
  }) == 1,
          "no such registration");
  --open_registrations;
  return 0;
}

}  // namespace

std::string MemoryOf(const Call& call) {
  const Registration* in = Find(call, call.in != nullptr ? call.in : call.out, call.in_bytes);
  const Registration* out = Find(call, call.out != nullptr ? call.out : call.in, call.out_bytes);
  if (in == nullptr || out == nullptr) return "plain";
  return in->is_window && out->is_window ? "window" : "registered";
}

std::string OffsetsInWindow(const Call& call) {
  if (MemoryOf(call) != "window") return "no window";
  const char* start = Find(call, call.in, call.in_bytes)->start;
  if (call.is_in_place())
    return fmt::format("at {}", std::min<const char*>(call.in, call.out) - start);
  return fmt::format("from {} to {}", call.in - start, call.out - start);
}

extern "C" {

int cuMemAlloc_v2(std::byte** memory, size_t bytes);
int cuMemFree_v2(std::byte* memory);

int ncclMemAlloc(char** memory, size_t bytes) {
  Require(NcclVersion() >= 21900, "this NCCL has no ncclMemAlloc");
  std::byte* made = nullptr;
  if (const int code = cuMemAlloc_v2(&made, bytes); code != 0) return code;
  own_allocations.insert(*memory = reinterpret_cast<char*>(made));
  return 0;
}

int ncclMemFree(char* memory) {
  Require(open_registrations == 0, "memory is freed while it is registered");
  Require(own_allocations.erase(memory) == 1, "freed memory is not NCCL's own");
  return cuMemFree_v2(reinterpret_cast<std::byte*>(memory));
}

int ncclCommRegister(Communicator* communicator, char* buffer, size_t bytes,
                     Registration** handle) {
  *handle = Add(*communicator, {buffer, bytes});
  return 0;
}

int ncclCommDeregister(Communicator* communicator, Registration* handle) {
  return Remove(*communicator, handle, /*is_window=*/false);
}

int ncclCommWindowRegister(Communicator* communicator, char* buffer, size_t bytes,
                           Registration** window, int flags) {
  Require(NcclVersion() >= 22700 && flags == kSymmetric, "this NCCL has no such window");
  const std::string size = std::to_string(bytes);
  Require(std::ranges::count(Meet(*communicator, size), size) == communicator->size,
          "members' windows differ in size");
  *window = Add(*communicator, {buffer, bytes, /*is_window=*/true});
  return 0;
}

int ncclCommWindowDeregister(Communicator* communicator, Registration* window) {
  return Remove(*communicator, window, /*is_window=*/true);
}

}  // extern "C"

}  // namespace stand_in
