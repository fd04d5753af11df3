#include "trace/formats/nsight/mpi_communicators.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string>

namespace commreplay {
namespace {

// MPI_COMM_SELF has no row. Open MPI's handles are addresses, so only MPICH's is known.
constexpr int64_t kMpichSelf = 0x44000001;

const MpiCommunicator* WorldOf(const CapturedProcess& process) {
  const auto world =
      std::ranges::find_if(process.mpi_communicators, [&](const MpiCommunicator& one) {
        return one.parent == 0 && one.size && one.position == process.mpi_rank;
      });
  return world == process.mpi_communicators.end() ? nullptr : &*world;
}

std::string IdOf(const MpiCommunicator& made) {
  if (made.id) return fmt::format("comm {}", *made.id);
  if (!made.root || !made.number_at_root) return "";
  return fmt::format("comm {} of rank {}", *made.number_at_root, *made.root);
}

}  // namespace

MpiCommunicatorTable::MpiCommunicatorTable(const CapturedProcess& process) {
  constexpr size_t kLongestId = 256;
  const MpiCommunicator* world = WorldOf(process);
  std::map<int32_t, int64_t> duplicates;  // By parent.
  for (const MpiCommunicator& made : process.mpi_communicators) {
    Communicator communicator{&made == world ? "MPI_COMM_WORLD" : IdOf(made), made.position,
                              made.size};
    if (const Maybe<int32_t> parent = Find(made.parent, made.made_ns); parent && !made.size) {
      communicator = communicators_[*parent];
      if (communicator.id.size() > kLongestId) communicator.id.clear();
      if (!communicator.id.empty())
        communicator.id += fmt::format(" dup {}", ++duplicates[*parent]);
    }
    made_[made.handle][made.made_ns] = static_cast<int32_t>(communicators_.size());
    communicators_.push_back(std::move(communicator));
  }
}

Maybe<int32_t> MpiCommunicatorTable::Find(int64_t handle, int64_t time_ns) const {
  const auto uses = made_.find(handle);
  if (uses == made_.end()) return {};
  const auto after = uses->second.upper_bound(time_ns);
  return (after == uses->second.begin() ? after : std::prev(after))->second;
}

int32_t MpiCommunicatorTable::SlotOf(const MpiEvent& event) {
  const int64_t handle = event.communicator.value_or(0);
  if (const Maybe<int32_t> slot = Find(handle, event.extent.start)) return *slot;
  const auto [slot, is_new] =
      unrecorded_.try_emplace({handle, event.communicator_id.value_or(0)}, communicators_.size());
  if (is_new) {
    communicators_.push_back(handle == kMpichSelf
                                 ? Communicator{.id = "MPI_COMM_SELF", .size = 1}
                                 : Communicator{IdOf({.id = event.communicator_id})});
  }
  return slot->second;
}

Maybe<int32_t> MpiWorldSize(const CapturedProcess& process) {
  const MpiCommunicator* world = WorldOf(process);
  return world == nullptr ? Maybe<int32_t>() : world->size;
}

}  // namespace commreplay
