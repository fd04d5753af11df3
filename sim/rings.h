#pragma once

#include <vector>

#include "trace/fill/schedule.h"

namespace commreplay {

// Finds ring exchanges, as in nccl-tests' sendrecv or ring attention: every rank launches a send to
// the next together with a receive of the same size from the one before, and nothing else.
class RingFinder {
 public:
  explicit RingFinder(const Schedule& schedule) : schedule_(schedule) {}

  // The sends of the ring that `send` is in, in order. Empty if there is none, or if that ring has
  // been returned before.
  std::vector<OperationId> TakeRing(OperationId send);

 private:
  // The send that is launched together with this one's receive.
  [[nodiscard]] Maybe<OperationId> Next(OperationId send) const;

  const Schedule& schedule_;
  std::vector<bool> visited_;  // By operation, so that open chains take no quadratic time.
};

}  // namespace commreplay
