#include "trace/formats/nsight/nccl_devices.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

using Devices = std::set<int32_t>;

// Whether each run of so many calls is one collective, made for each GPU in turn.
bool GpusTakeTurns(std::span<const IssuedCall> calls, size_t gpus) {
  for (size_t index = 0; index < calls.size(); ++index) {
    const IssuedCall& call = calls[index];
    const IssuedCall& first = calls[index - index % gpus];
    if (IsPointToPoint(call.op) || call.op != first.op || call.payload.bytes != first.payload.bytes)
      return false;
  }
  return true;
}

// NCCL's ranges do not name the GPU. A program loops over its GPUs inside or outside its calls.
std::vector<int32_t> DevicesByOrder(std::span<const IssuedCall> calls, const Devices& devices) {
  if (calls.size() % devices.size() != 0) {
    throw Error(
        "one thread coalesces {} calls for {} GPUs, and NCCL's ranges do not say which is whose; "
        "capture with -t nccl, or run one process or thread for each GPU",
        calls.size(), devices.size());
  }
  const std::vector<int32_t> in_order(devices.begin(), devices.end());
  const bool take_turns = GpusTakeTurns(calls, devices.size());
  std::vector<int32_t> of_call;
  for (size_t index = 0; index < calls.size(); ++index) {
    of_call.push_back(
        in_order[take_turns ? index % devices.size() : index / (calls.size() / devices.size())]);
  }
  return of_call;
}

class DeviceSplitter {
 public:
  DeviceSplitter(const CapturedProcess& process, std::span<const IssuedLaunch> launches)
      : process_(process) {
    for (const IssuedLaunch& launch : launches) {
      const Devices devices = DevicesOfKernels(launch);
      all_.insert(devices.begin(), devices.end());
      if (launch.extent && !devices.empty()) by_thread_.try_emplace(launch.extent->thread, devices);
      for (const IssuedCall& call : launch.calls) {
        if (call.payload.position)
          positions_[call.payload.communicator].insert(*call.payload.position);
      }
    }
    if (!all_.empty()) return;
    // Without kernels, a communicator's members in this process stand for its GPUs.
    int32_t gpus = 1;
    for (const auto& [id, own] : positions_)
      gpus = std::max(gpus, static_cast<int32_t>(own.size()));
    const int32_t first = process.devices.empty() ? 0 : process.devices.begin()->first;
    for (int32_t gpu = 0; gpu < gpus; ++gpu) all_.insert(gpus == 1 ? first : gpu);
  }

  // By call.
  std::vector<int32_t> DevicesOf(const IssuedLaunch& launch, Notes& notes) {
    Devices devices = DevicesOfKernels(launch);
    if (devices.size() != 1) {
      if (std::vector<int32_t> of_call = DevicesByPosition(launch); !of_call.empty())
        return of_call;
    }
    if (devices.empty()) {
      const auto usual = by_thread_.find(launch.extent ? launch.extent->thread : 0);
      devices = usual == by_thread_.end() ? all_ : usual->second;
      // The capture's edge may have cut the launch.
      if (launch.calls.size() % devices.size() != 0) devices = {*devices.begin()};
    }
    notes.Add(NoteId::kCallsSharedAmongGpus,
              "Where one thread coalesces calls for several GPUs, each GPU is taken to have an "
              "equal number of them, in order of device.",
              devices.size() > 1 ? 1 : 0);
    return DevicesByOrder(launch.calls, devices);
  }

 private:
  [[nodiscard]] Devices DevicesOfKernels(const IssuedLaunch& launch) const {
    Devices devices;
    for (const int32_t kernel : launch.kernels) devices.insert(process_.kernels[kernel].device);
    return devices;
  }

  // Empty unless the plugin gives positions in communicators that span the process's GPUs.
  std::vector<int32_t> DevicesByPosition(const IssuedLaunch& launch) {
    std::vector<int32_t> of_call;
    for (const IssuedCall& call : launch.calls) {
      const std::set<int32_t>& own = positions_[call.payload.communicator];
      if (!call.payload.position || own.size() != all_.size()) return {};
      of_call.push_back(
          *std::next(all_.begin(), std::distance(own.begin(), own.find(*call.payload.position))));
    }
    return of_call;
  }

  const CapturedProcess& process_;
  Devices all_;
  std::map<int64_t, Devices> by_thread_;
  std::map<uint64_t, std::set<int32_t>> positions_;  // By communicator.
};

}  // namespace

std::map<int32_t, std::vector<IssuedLaunch>> SplitByDevice(const CapturedProcess& process,
                                                           std::vector<IssuedLaunch> launches,
                                                           Notes& notes) {
  DeviceSplitter splitter(process, launches);
  std::map<int32_t, std::vector<IssuedLaunch>> by_device;
  for (IssuedLaunch& launch : launches) {
    const std::vector<int32_t> devices = splitter.DevicesOf(launch, notes);
    std::map<int32_t, IssuedLaunch> parts;
    for (size_t index = 0; index < devices.size(); ++index) {
      parts[devices[index]].calls.push_back(launch.calls[index]);
    }
    for (auto& [device, part] : parts) {
      part.extent = launch.extent;
      for (const int32_t kernel : launch.kernels) {
        if (process.kernels[kernel].device == device) part.kernels.push_back(kernel);
      }
      by_device[device].push_back(std::move(part));
    }
    launch = {};
  }
  return by_device;
}

}  // namespace commreplay
