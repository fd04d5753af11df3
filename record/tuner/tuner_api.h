#pragma once

#include <cstddef>
#include <cstdint>

// NCCL's tuner interface. tests/declarations/tuner.cc checks it against NCCL's source.
//
//   version   3     4     5
//   NCCL      2.22  2.24  2.28, and later ones still take it
namespace commreplay::record::tuner {

using Logger = void (*)(int level, unsigned long flags, const char* file, int line,
                        const char* format, ...);

// `costs` is really a flat array of floats, by algorithm and then protocol. NCCL takes the least.
inline constexpr float kBarred = -1;

inline constexpr int kInvalidArgument = 4;

struct NvlinkDomains;
struct ModelConstants;

struct TunerV3 {
  const char* name;
  int (*init)(size_t ranks, size_t nodes, Logger log, void** context);
  int (*choose)(void* context, int function, size_t bytes, int pipelined, float** costs,
                int algorithms, int protocols, int* channels);
  int (*finalize)(void* context);
};

struct TunerV4 {
  const char* name;
  int (*init)(size_t ranks, size_t nodes, Logger log, void** context);
  int (*choose)(void* context, int function, size_t bytes, int pipelined, float** costs,
                int algorithms, int protocols, int is_registered, int* channels);
  int (*finalize)(void* context);
};

struct TunerV5 {
  const char* name;
  int (*init)(void** context, uint64_t communicator, size_t ranks, size_t nodes, Logger log,
              NvlinkDomains* domains, ModelConstants* constants);
  int (*choose)(void* context, int function, size_t bytes, int pipelined, float** costs,
                int algorithms, int protocols, int is_registered, int* channels);
  int (*finalize)(void* context);
};

}  // namespace commreplay::record::tuner
