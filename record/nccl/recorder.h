#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "record/nccl/names.h"
#include "record/nccl/profiler_api.h"
#include "record/nccl/records.h"
#include "record/writer.h"

namespace commreplay::record::nccl {

// Turns the events of one GPU's communicator into records. A call's handle is its record in the
// file, which stays valid for good, so nothing is looked up, allocated or locked.
//
// NCCL calls from three threads: the job's, the one that launches kernels (the job's again, or
// CUDA's during a graph's replay), and its own for the channels. It never uses one communicator in
// one of these roles from two threads at once, so each counter here has a single writer.
class CommunicatorRecorder {
 public:
  // `transfer_counts` has two zeros for each member.
  CommunicatorRecorder(Writer& writer, const CommunicatorRecord& record,
                       std::unique_ptr<uint32_t[]> transfer_counts);

  // The job's thread. A group may span communicators, and belongs to that of its first call.
  void StartGroup();
  void EndGroup();
  CallRecord* Issue(CommunicatorRecorder* group, const CollectiveCallEvent& event);
  CallRecord* Issue(CommunicatorRecorder* group, const TransferCallEvent& event);

  // The launching thread. `issued` is what Issue returned, or null in version 4.
  void StartKernel() { kernel_.ns = 0; }
  CallRecord* Launch(CallRecord* issued, const CollectiveEvent& event);
  CallRecord* Launch(CallRecord* issued, const TransferEvent& event);
  void LaunchOnCopyEngine(CallRecord* issued, const CollectiveEvent& event);

  // The channels' thread.
  void StartChannel(CallRecord& call, uint64_t stamp);
  static void EndChannel(CallRecord& call, uint64_t stamp);

 private:
  // The window takes or leaves a launch whole.
  struct OpenLaunch {
    int64_t ns = 0;
    bool is_in_window = false;
  };

  [[nodiscard]] OpenLaunch NewLaunch() const;
  CallRecord* Append(CommunicatorRecorder* group, CallRecord&& call, bool is_captured);
  CallRecord* AppendToKernel(CallRecord&& call);
  [[nodiscard]] bool IsUnreliableReplay(const CallRecord* issued) const;
  CallRecord* RunOf(CallRecord* issued);
  [[nodiscard]] uint8_t PlacementOf(const CallRecord& call, const CollectiveEvent& event) const;

  Writer& writer_;
  const uint32_t number_;
  const int32_t position_;
  const int32_t size_;
  const uint8_t version_;
  const bool has_gpu_times_;

  NameCodes<kFunctions> issued_functions_;
  NameCodes<kTypes> issued_types_;
  OpenLaunch group_;
  CallRecord* last_in_group_ = nullptr;
  // Collectives are counted as they are issued, since NCCL does not report all launches. But a
  // graph replays at its own pace, so from the first capture on only launches have one order on all
  // ranks.
  std::atomic<uint32_t> collectives_ = 0;
  std::atomic<bool> counts_launches_;
  std::atomic<pthread_t> capturing_thread_{};

  NameCodes<kFunctions> launched_functions_;
  NameCodes<kTypes> launched_types_;
  NameCodes<kAlgorithms> algorithms_;
  NameCodes<kProtocols> protocols_;
  OpenLaunch kernel_;
  const std::unique_ptr<uint32_t[]> transfer_counts_;

  alignas(64) uint64_t clock_stamp_ = 0;  // On a cache line of the channels' thread.
};

}  // namespace commreplay::record::nccl
