// The floor for a replay on NCCL: prints the microseconds per 8-byte ncclAllReduce in a bare loop,
// timed as nccl-tests does, by the host's clock around back-to-back launches and one wait.
//
// Usage: mpiexec -n RANKS nccl_loop CALLS [LIBNCCL [share-gpu]]

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "replay/clock.h"
#include "replay/job.h"
#include "replay/nccl/gpu.h"
#include "replay/wire.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int kWarmupPasses = 2;
constexpr int kTimedPasses = 5;
constexpr size_t kBufferBytes = 512;

// The median over passes of the slowest rank, as in a replay's total_time_us.
double MicrosecondsPerCall(Job& job, int64_t calls, const std::string& library) {
  const Cuda cuda;
  const Gpu gpu(cuda, job.place());
  const Nccl nccl(library);
  NcclId id{};
  if (job.is_leader()) nccl.make_id(&id);
  id = Unpack<NcclId>(job.Broadcast(Pack(id)));
  const auto memory = Make(cuda.allocate, cuda.free, 2 * kBufferBytes);
  const auto stream = Make(cuda.create_stream, cuda.destroy_stream, Cuda::kStreamNonBlocking);
  const auto group = Make(nccl.join, nccl.destroy, job.place().ranks, id, job.place().rank);

  std::vector<int32_t> call_ns;
  for (int pass = -kWarmupPasses; pass < kTimedPasses; ++pass) {
    job.Barrier();
    const int64_t begin_ns = NowNs();
    for (int64_t call = 0; call < calls; ++call) {
      nccl.all_reduce(memory.get(), memory.get() + kBufferBytes, 2, NcclType::kFloat32,
                      NcclOp::kSum, group.get(), stream.get());
    }
    cuda.synchronize();
    const int32_t slowest_ns = -job.Min(static_cast<int32_t>((begin_ns - NowNs()) / calls));
    if (pass >= 0) call_ns.push_back(slowest_ns);
  }
  std::sort(call_ns.begin(), call_ns.end());
  return call_ns[kTimedPasses / 2] / 1e3;
}

void Run(const std::vector<std::string>& words) {
  const int64_t calls = words.empty() ? 0 : ParseInteger(words[0]).value_or(0);
  if (calls < 1) throw Error("usage: nccl_loop CALLS [LIBNCCL [share-gpu]]");
  const std::unique_ptr<Job> job = JoinJob();
  if (words.size() > 2) LetRanksShareGpus(job->place());
  const double time_us = MicrosecondsPerCall(*job, calls, words.size() > 1 ? words[1] : "");
  if (job->is_leader()) fmt::print("{}\n", time_us);
  Progress unwatched;
  job->Finish(unwatched);
}

}  // namespace
}  // namespace commreplay

int main(int argc, char** argv) {
  try {
    commreplay::Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "nccl_loop: {}\n", error.what());
    return 2;
  }
}
