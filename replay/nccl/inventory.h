#pragma once

#include "replay/job.h"
#include "replay/nccl/gpu.h"
#include "replay/nccl/monitor.h"

namespace commreplay {

// Called on all ranks. Describes the job's GPUs, libraries and NCCL_* settings in rank 0's
// `timings`. An Error there if the ranks' NCCLs differ, or if two have one GPU and may not share
// it.
void DescribeGpus(Job& job, const Cuda& cuda, const Nccl& nccl, const Gpu& gpu,
                  const GpuMonitor& monitor, bool may_share, Timings& timings);

}  // namespace commreplay
