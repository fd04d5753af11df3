#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "trace/formats/common/communicators.h"
#include "trace/formats/nsight/capture.h"

namespace commreplay {

// A rank's communicators, with ids that all their members share. Handles differ from rank to rank,
// and are used again once they are freed.
class MpiCommunicatorTable {
 public:
  explicit MpiCommunicatorTable(const CapturedProcess& process);

  // The index of the event's communicator, which is added if its making was not recorded.
  int32_t SlotOf(const MpiEvent& event);

  [[nodiscard]] const std::vector<Communicator>& communicators() const { return communicators_; }

 private:
  [[nodiscard]] Maybe<int32_t> Find(int64_t handle, int64_t time_ns) const;

  std::vector<Communicator> communicators_;
  std::map<int64_t, std::map<int64_t, int32_t>> made_;         // By handle, and then by time.
  std::map<std::pair<int64_t, int64_t>, int32_t> unrecorded_;  // By handle and id.
};

// The size of MPI_COMM_WORLD.
Maybe<int32_t> MpiWorldSize(const CapturedProcess& process);

}  // namespace commreplay
