#include "replay/nccl/memory.h"

#include <algorithm>
#include <iterator>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"

namespace commreplay {

DeviceMemory::DeviceMemory(const Cuda& cuda, const Nccl& nccl, RegisteredBuffers registered)
    : cuda_(cuda), registered_(registered) {
  if (registered == RegisteredBuffers::kNone) return;
  if (nccl.version >= NcclRegistration::kOldestVersion) registration_.emplace(nccl);
  if (nccl.version >= NcclSymmetricWindows::kOldestVersion) windows_.emplace(nccl);
  if (registered == RegisteredBuffers::kAll && !registration_) {
    throw Error(
        "--register-buffers needs NCCL 2.19, and this is {}; name a newer one with "
        "--nccl-library",
        NcclVersionName(nccl.version));
  }
}

DeviceMemory::~DeviceMemory() {
  for (const std::function<void()>& deregister : deregistrations_) deregister();
}

void DeviceMemory::Describe(const RankPlan& plan, Timings& timings) const {
  auto& settings = timings.environment.settings;
  if (registered_ == RegisteredBuffers::kNone) {
    settings["register-buffers"] = "off";
  } else if (registered_ == RegisteredBuffers::kAll) {
    settings["register-buffers"] = "on";
  } else if (plan.has_pools) {
    settings["register-buffers"] = registration_ ? "as recorded" : "off";
    timings.notes.Add(NoteId::kNoSymmetricKernels,
                      "Some calls were recorded as symmetric kernels, which NCCL has only from "
                      "2.27; they ran as other kernels.",
                      windows_ ? 0 : 1);
  }
}

bool DeviceMemory::IsRegistered(const BufferArea& area) const {
  return registration_ && (area.communicator || registered_ == RegisteredBuffers::kAll);
}

void DeviceMemory::Allocate(const BufferLayout& layout) {
  for (const BufferArea& area : layout.areas()) {
    Allocation& allocation = allocations_.emplace_back(Allocation{area});
    allocation.area.bytes = std::max<int64_t>(area.bytes, 1);
    try {
      if (IsRegistered(area)) {
        allocation.from_nccl =
            Make(registration_->allocate, registration_->free, allocation.area.bytes);
        allocation.start = static_cast<DevicePointer>(allocation.from_nccl.get());
      } else {
        allocation.from_cuda = Make(cuda_.allocate, cuda_.free, allocation.area.bytes);
        allocation.start = allocation.from_cuda.get();
      }
    } catch (const Error& error) {
      throw Error("the buffers need {}, which the GPU refuses; is another process using it? {}",
                  FormatBytes(layout.total_bytes()), error.what());
    }
  }
}

void DeviceMemory::RegisterWith(int32_t index, NcclCommunicator communicator) {
  for (const Allocation& allocation : allocations_) {
    const BufferArea& area = allocation.area;
    if (!IsRegistered(area) || area.communicator.value_or(index) != index) continue;
    if (area.communicator && windows_) {
      NcclWindow window = nullptr;
      windows_->add(communicator, allocation.start, area.bytes, &window,
                    NcclSymmetricWindows::kSameOffsets);
      deregistrations_.emplace_back([=, this] { windows_->remove.Try(communicator, window); });
    } else {
      void* handle = nullptr;
      registration_->add(communicator, allocation.start, area.bytes, &handle);
      deregistrations_.emplace_back([=, this] { registration_->remove.Try(communicator, handle); });
    }
  }
}

DevicePointer DeviceMemory::At(int64_t offset) const {
  const auto start_of = [](const Allocation& allocation) { return allocation.area.offset; };
  const Allocation& found =
      *std::prev(std::ranges::upper_bound(allocations_, offset, {}, start_of));
  return found.start + (offset - found.area.offset);
}

}  // namespace commreplay
