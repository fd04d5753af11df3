#pragma once

#include <vector>

#include "sim/topology.h"
#include "trace/fill/schedule.h"

namespace commreplay {

// Finds the sends that compete for channels and NICs because they were launched together, as when
// NCCL makes an all_to_all out of sends and receives.
//
// Two messages of a group are in one batch if a rank sends both, or receives both, in one launch,
// and both stay in their domain or both leave it.
class BatchFinder {
 public:
  BatchFinder(const Schedule& schedule, const Topology& topology)
      : schedule_(schedule), topology_(topology) {}

  // The sends of the batch that `send` is in. Empty if it is alone, or has been returned before.
  std::vector<OperationId> TakeBatch(OperationId send);

  // Their messages, with all that one rank sends to another as one.
  [[nodiscard]] Exchange ExchangeOf(const Placement& group,
                                    std::span<const OperationId> sends) const;

 private:
  // The calls of one launch.
  struct CallRange {
    int32_t first = 0;
    int32_t end = 0;

    [[nodiscard]] bool Holds(int32_t call) const { return call >= first && call < end; }
  };

  [[nodiscard]] std::span<const CallRef> EndsOf(OperationId send) const;
  [[nodiscard]] bool LeavesDomain(OperationId send) const;
  [[nodiscard]] CallRange LaunchOf(CallRef ref) const;
  // The sends not yet taken that are in a batch with `send` by way of its sender or its receiver.
  [[nodiscard]] std::vector<OperationId> Companions(OperationId send, CallRef end) const;

  const Schedule& schedule_;
  const Topology& topology_;
  std::vector<bool> taken_;  // By operation.
};

}  // namespace commreplay
