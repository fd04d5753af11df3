#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "replay/nccl/api.h"
#include "replay/options.h"
#include "replay/plan/memory.h"

namespace commreplay {

// The areas of a layout on the GPU, and their registrations with NCCL. The communicators must
// outlive it.
//
// A pool is registered with its own communicator: as a symmetric window if this NCCL has those.
// With RegisteredBuffers::kAll, the first area is registered with every communicator.
class DeviceMemory {
 public:
  // An Error if NCCL is too old for what was asked.
  DeviceMemory(const Cuda& cuda, const Nccl& nccl, RegisteredBuffers registered);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  // Records the setting, and where this NCCL falls short of it.
  void Describe(const RankPlan& plan, Timings& timings) const;

  // An Error if the GPU refuses.
  void Allocate(const BufferLayout& layout);
  // Waits for the communicator's other members.
  void RegisterWith(int32_t index, NcclCommunicator communicator);

  [[nodiscard]] DevicePointer At(int64_t offset) const;

 private:
  struct Allocation {
    BufferArea area;
    DevicePointer start = nullptr;
    Owned<DevicePointer> from_cuda;  // One of these two owns it.
    Owned<void*> from_nccl;
  };

  [[nodiscard]] bool IsRegistered(const BufferArea& area) const;

  const Cuda& cuda_;
  RegisteredBuffers registered_;
  std::optional<NcclRegistration> registration_;
  std::optional<NcclSymmetricWindows> windows_;
  std::vector<Allocation> allocations_;  // In order of offset.
  std::vector<std::function<void()>> deregistrations_;
};

}  // namespace commreplay
