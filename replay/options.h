#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/timings.h"

namespace commreplay {

enum class BackendKind : uint8_t { kNccl, kMpi };

// Which calls' buffers are registered with NCCL.
enum class RegisteredBuffers : uint8_t {
  kAsRecorded,  // Those that ran as symmetric kernels.
  kAll,
  kNone,
};

struct ReplayOptions {
  BackendKind backend = BackendKind::kNccl;
  Mode mode = Mode::kChained;
  int32_t warmup_passes = 2;
  int32_t timed_passes = 5;
  bool validate = false;
  double timeout_seconds = 300;

  bool time_calls = true;       // If not, only batches and passes are timed.
  int32_t calls_per_batch = 0;  // 0 for no batches.
  bool coalesce = false;        // Issue each batch as one launch.

  // If this is the .ctrace that rank 0 loads, each other rank reads its own calls from it. Rank 0
  // sends them to those that find no such file, or other calls in it than it has loaded.
  std::string ctrace_path;

  // Where ranks on several hosts tell each other of a failure. If empty, the first that is up.
  std::string network_interface;

  std::vector<std::string> shown_variables;  // The result holds their values.

  // For NCCL.
  std::string nccl_library;  // If empty, the one that the dynamic linker finds.
  bool cuda_graph = false;
  bool share_gpu = false;
  RegisteredBuffers registered_buffers = RegisteredBuffers::kAsRecorded;
  bool runs_products = false;  // cuBLAS keeps the GPU busy wherever paced work has kernels.
  std::string cublas_library;  // If empty, the newest that the driver runs.
};

// An Error if they do not go together.
void CheckOptions(const ReplayOptions& options);

}  // namespace commreplay
