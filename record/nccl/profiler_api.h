#pragma once

#include <cstddef>
#include <cstdint>

// NCCL's profiler interface, as far as the plugin reads it. Each version only appends to an event's
// fields, so one struct serves all; a field marked with a version must not be read before it.
// tests/declarations/profiler.cc checks all this against NCCL's source.
//
//   version   4     5     6     7
//   NCCL      2.27  2.28  2.29  2.31
namespace commreplay::record::nccl {

// Events' types, which are also the bits of the mask that asks for them. Parents are on the left:
//
//   kUserGroup ── kCollectiveCall ── kCollective ── kChannel       (the first two from version 5)
//              └─ kTransferCall ──── kTransfer ──── kChannel
//
// The first two come when the job calls, the third when NCCL launches a kernel or a graph replays
// it, inside a kKernel, and the last from NCCL's own thread once the GPU has stamped the channel.
inline constexpr int kKernel = 1;
inline constexpr int kCollective = 2;
inline constexpr int kTransfer = 4;
inline constexpr int kChannel = 64;
inline constexpr int kUserGroup = 256;
inline constexpr int kCollectiveCall = 512;
inline constexpr int kTransferCall = 1024;
inline constexpr int kCopyEngineCollective = 4096;  // From version 6, in kCollective's place.

inline constexpr int kChannelEnded = 22;  // A state.

struct CollectiveCallEvent {
  const char* function;
  size_t count;
  const char* type;
  int root;
  void* stream;
  bool is_captured;
};

struct TransferCallEvent {
  const char* function;
  size_t count;
  const char* type;
  void* stream;
  bool is_captured;
};

// A copy engine's has the fields up to `type`.
struct CollectiveEvent {
  uint64_t number;
  const char* function;
  const void* input;
  void* output;
  size_t count;
  int root;
  const char* type;
  uint8_t channels;
  uint8_t warps;
  const char* algorithm;
  const char* protocol;
  void* kernel;         // Version 5.
  const char* variant;  // Version 7.
  bool is_symmetric;    // Version 7.
};

struct TransferEvent {
  const char* function;
  void* buffer;
  const char* type;
  size_t count;
  int peer;
  uint8_t channels;
};

struct ChannelEvent {
  uint8_t channel;
  uint64_t start_stamp;
};

template <typename Type>
struct Event {
  Type type;
  void* parent;
  int rank;
  union {
    CollectiveCallEvent collective_call;
    TransferCallEvent transfer_call;
    CollectiveEvent collective;
    TransferEvent transfer;
    ChannelEvent channel;
  };
};
using EventV4 = Event<uint8_t>;
using EventV5 = Event<uint64_t>;

struct StateArguments {
  uint64_t end_stamp;
};

using Logger = void (*)();  // Only its address is used.

// Its functions return 0 for success.
template <typename Init, typename Descriptor>
struct Profiler {
  const char* name;
  Init* init;
  int (*start_event)(void* context, void** handle, Descriptor* event);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, StateArguments* arguments);
  int (*finalize)(void* context);
};
using ProfilerV1 = Profiler<int(void** context, int* mask), void>;
using ProfilerV4 = Profiler<int(void** context, int* mask, const char* name, uint64_t id, int nodes,
                                int size, int position, Logger logger),
                            EventV4>;
using ProfilerV5 = Profiler<int(void** context, uint64_t id, int* mask, const char* name, int nodes,
                                int size, int position, Logger logger),
                            EventV5>;

}  // namespace commreplay::record::nccl
