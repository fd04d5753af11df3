#pragma once

#include <cstddef>
#include <cstdint>

// NCCL's side of its profiler interface, in version 7. It is not taken from the product.
namespace stand_in {

enum EventType : uint64_t {
  kGroupEvent = 1 << 0,
  kCollEvent = 1 << 1,
  kP2pEvent = 1 << 2,
  kProxyCtrlEvent = 1 << 5,
  kKernelChEvent = 1 << 6,
  kGroupApiEvent = 1 << 8,
  kCollApiEvent = 1 << 9,
  kP2pApiEvent = 1 << 10,
};

inline constexpr int kKernelChStop = 22;
inline constexpr int kGroupStartApiStop = 23;

struct CollFields {
  uint64_t number;
  const char* func;
  const void* send;
  void* recv;
  size_t count;
  int root;
  const char* datatype;
  uint8_t channels;
  uint8_t warps;
  const char* algo;
  const char* proto;
  void* group;
  const char* variant;
  bool is_symmetric;
};

struct P2pFields {
  const char* func;
  const void* buffer;
  const char* datatype;
  size_t count;
  int peer;
  uint8_t channels;
  void* group;
};

struct CollApiFields {
  const char* func;
  size_t count;
  const char* datatype;
  int root;
  void* stream;
  bool captured;
};

struct P2pApiFields {
  const char* func;
  size_t count;
  const char* datatype;
  void* stream;
  bool captured;
};

struct KernelChFields {
  uint8_t channel;
  uint64_t timer;
};

struct Descriptor {
  uint64_t type;  // One byte in version 4.
  void* parent;
  int rank;
  union {
    CollFields coll;
    P2pFields p2p;
    CollApiFields coll_api;
    P2pApiFields p2p_api;
    KernelChFields kernel_ch;
  };
};

using Logger = void (*)();
using InitV1 = int (*)(void** context, int* mask);
using InitV4 = int (*)(void** context, int* mask, const char* name, uint64_t id, int nodes,
                       int size, int rank, Logger logger);
using InitV5 = int (*)(void** context, uint64_t id, int* mask, const char* name, int nodes,
                       int size, int rank, Logger logger);

struct PluginTable {
  const char* name;
  union {
    InitV1 init_v1;
    InitV4 init_v4;
    InitV5 init_v5;
  };
  int (*start)(void* context, void** handle, Descriptor* descriptor);
  int (*stop)(void* handle);
  int (*record)(void* handle, int state, uint64_t* timer);
  int (*finalize)(void* context);
};

}  // namespace stand_in
