#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "replay/job.h"
#include "replay/nccl/api.h"
#include "replay/nccl/memory.h"

namespace commreplay {

// A plan's communicators, and its launches as NCCL calls.
class NcclCalls {
 public:
  NcclCalls(const Nccl& nccl, const RankPlan& plan) : nccl_(nccl), plan_(plan) {}

  // Called on all ranks.
  void Connect(Job& job, Progress& progress);

  // Called on all ranks, before any launch. NCCL connects two ranks at their first message, and
  // fails if one then asks for both directions and the other for one. So an empty message goes
  // first along every route, in one group for each communicator.
  void ConnectPeers(DevicePointer memory, CudaStream stream);

  // Called on all ranks.
  void Register(DeviceMemory& memory, Progress& progress);

  void Issue(const PlannedLaunch& launch, const DeviceMemory& memory, CudaStream stream);
  // An Error if a call that was issued has failed since.
  void CheckHealth();

  // For another thread. NCCL forbids it during a call, so it waits for that to return; a later call
  // never does.
  void Abort();

 private:
  void IssueCall(const Transfer& transfer, const DeviceMemory& memory, CudaStream stream) const;
  void IssueMessages(const Transfer& transfer, const DeviceMemory& memory, CudaStream stream) const;

  const Nccl& nccl_;
  const RankPlan& plan_;
  std::mutex in_nccl_;
  std::vector<Owned<NcclCommunicator>> communicators_;  // As in RankPlan.
};

// How many collectives, sends and receives NCCL is given for a launch, at most.
int64_t CountNcclCalls(const RankPlan& plan, const PlannedLaunch& launch);

}  // namespace commreplay
