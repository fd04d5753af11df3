#include "replay/options.h"

#include "trace/base/error.h"

namespace commreplay {

void CheckOptions(const ReplayOptions& options) {
  if (options.coalesce && options.calls_per_batch == 0) {
    throw Error("--coalesce needs --colls-per-batch, which says how many calls make a launch");
  }
  if (options.coalesce && options.mode == Mode::kPaced) {
    throw Error("--coalesce would drop the work within a batch; use it with another --mode");
  }
  if (options.cuda_graph && (options.mode != Mode::kChained || options.warmup_passes < 2)) {
    throw Error(
        "--cuda-graph needs --mode chained and at least --warmup 2: one pass connects, and the "
        "next loads the graph");
  }
  if (options.runs_products && options.backend != BackendKind::kNccl) {
    throw Error("--compute gemm runs cuBLAS on a GPU, so it needs --backend nccl");
  }
  if (options.runs_products && options.mode != Mode::kPaced) {
    throw Error("--compute gemm fills the recorded kernels, which only --mode paced plays");
  }
  if (!options.time_calls && options.mode == Mode::kDrained) {
    throw Error("--mode drained times each call alone, so it cannot go with --no-call-timing");
  }
}

}  // namespace commreplay
