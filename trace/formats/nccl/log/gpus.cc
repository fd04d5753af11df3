#include "trace/formats/nccl/log/gpus.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

using Communicators = std::span<const LoggedCommunicator>;

// The members of one group make the same calls over the same stretch of the log. A log may stop in
// the middle of an operation.
bool AreMembersOfOneGroup(Communicators communicators, std::span<const Call> calls) {
  const Maybe<int32_t> size = communicators.front().communicator.size;
  if (communicators.size() < 2 || !size || *size % std::ssize(communicators) != 0) return false;
  std::vector<std::vector<const Call*>> by_slot(communicators.size());
  for (const Call& call : calls) by_slot[call.group_slot].push_back(&call);
  const auto length = [](const std::vector<const Call*>& own) { return own.size(); };
  const std::vector<const Call*>& longest = *std::ranges::max_element(by_slot, {}, length);
  const auto is_alike = [](const Call* a, const Call* b) {
    return a->op == b->op && a->in_bytes == b->in_bytes;
  };
  for (size_t slot = 0; slot < by_slot.size(); ++slot) {
    const std::vector<const Call*>& own = by_slot[slot];
    if (communicators[slot].communicator.size != size || own.size() < 2 ||
        own.size() + 1 < longest.size() || own.front() > longest.back() ||
        own.back() < longest.front() ||
        !std::equal(own.begin(), own.end(), longest.begin(), is_alike)) {
      return false;
    }
  }
  return true;
}

// How many devices the calling threads were on, or 0 if a thread's is not always its
// communicator's.
size_t CountThreadDevices(Communicators communicators) {
  std::set<int32_t> devices;
  for (const LoggedCommunicator& logged : communicators) {
    if (!logged.thread_device) continue;
    if (logged.thread_device_varies || (logged.device && logged.device != logged.thread_device))
      return 0;
    devices.insert(*logged.thread_device);
  }
  return devices.size();
}

// By slot.
std::vector<int32_t> FindDevices(Communicators communicators, std::span<const Call> calls,
                                 Notes& notes) {
  std::set<int32_t> known;
  for (const LoggedCommunicator& logged : communicators) {
    if (logged.device) known.insert(*logged.device);
  }
  const size_t thread_devices = CountThreadDevices(communicators);
  std::vector<int32_t> devices(communicators.size());
  if (known.empty() && thread_devices < devices.size() &&
      AreMembersOfOneGroup(communicators, calls)) {
    notes.Add(NoteId::kOneGpuPerCommunicator,
              "A process that makes the same calls on several communicators side by side is taken "
              "to drive one GPU with each.");
    std::iota(devices.begin(), devices.end(), 0);
    return devices;
  }
  if (known.empty()) known.insert(communicators.back().thread_device.value_or(0));
  for (size_t slot = 0; slot < devices.size(); ++slot) {
    const LoggedCommunicator& logged = communicators[slot];
    const bool follows_thread =
        logged.thread_device && (thread_devices > 1 || known.contains(*logged.thread_device));
    devices[slot] = logged.device.value_or(follows_thread ? *logged.thread_device : *known.begin());
    notes.Add(NoteId::kDeviceFromThread,
              "In a process with several GPUs, a communicator whose device was not logged is taken "
              "to be on the calling thread's.",
              !logged.device && (known.size() > 1 || thread_devices > 1) ? 1 : 0);
  }
  return devices;
}

// Containers each call their GPU device 0. Their buses differ, or their places in a communicator.
class GpuTable {
 public:
  // Puts the next communicator on a GPU that it may be on, or on a new one.
  void Add(const LoggedCommunicator& logged, int32_t device, Notes& notes) {
    std::vector<int32_t>& on_device = by_device_[device];
    std::vector<int32_t> candidates;
    std::copy_if(on_device.rbegin(), on_device.rend(), std::back_inserter(candidates),
                 [&](int32_t gpu) { return MayHold(gpu, logged); });
    const Maybe<int32_t> of_parent =
        logged.parent ? found_.gpu_of_slot[*logged.parent] : Maybe<int32_t>();
    auto gpu = static_cast<int32_t>(uses_.size());
    if (of_parent && std::ranges::count(candidates, *of_parent) > 0) {
      gpu = *of_parent;
    } else if (!candidates.empty()) {
      // Each process has its heap at a random place.
      gpu = *std::ranges::min_element(candidates, {}, [&](int32_t other) {
        return std::max(uses_[other].address, logged.address) -
               std::min(uses_[other].address, logged.address);
      });
      notes.Add(NoteId::kSharedProcessName,
                "Several processes print one host name and process id. A communicator that may be "
                "either's is given to the one with the nearest address; log each to its own file.",
                candidates.size() > 1 ? 1 : 0);
    } else {
      on_device.push_back(gpu);
      uses_.push_back({.address = logged.address});
      found_.gpus.push_back({.device = device});
    }
    if (!logged.bus_id.empty()) found_.gpus[gpu].bus_id = logged.bus_id;
    if (!logged.communicator.id.empty())
      uses_[gpu].by_id[logged.communicator.id] = &logged.communicator;
    found_.gpu_of_slot.push_back(gpu);
  }

  ProcessGpus Take() { return std::move(found_); }

 private:
  struct Use {
    uint64_t address = 0;  // Of its first communicator.
    std::map<std::string_view, const Communicator*> by_id;
  };

  [[nodiscard]] bool MayHold(int32_t gpu, const LoggedCommunicator& logged) const {
    const std::string_view bus_id = found_.gpus[gpu].bus_id;
    if (!bus_id.empty() && !logged.bus_id.empty() && bus_id != logged.bus_id) return false;
    const auto same = uses_[gpu].by_id.find(logged.communicator.id);
    return same == uses_[gpu].by_id.end() || same->second->size != logged.communicator.size ||
           same->second->position == logged.communicator.position;
  }

  ProcessGpus found_;
  std::vector<Use> uses_;  // By GPU.
  std::map<int32_t, std::vector<int32_t>> by_device_;
};

}  // namespace

ProcessGpus FindGpus(Communicators communicators, std::span<const Call> calls, Notes& notes) {
  if (communicators.empty()) return {};
  const std::vector<int32_t> devices = FindDevices(communicators, calls, notes);
  GpuTable table;
  for (size_t slot = 0; slot < devices.size(); ++slot)
    table.Add(communicators[slot], devices[slot], notes);
  return table.Take();
}

}  // namespace commreplay
