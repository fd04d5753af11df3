#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "report/result.h"
#include "report/summarise/view.h"
#include "trace/choice.h"

namespace commreplay {

// What NCCL chose for a cell's recorded operations.
class ChoiceTally {
 public:
  // Members may differ: in NCCL's log, only a communicator's first rank says what was chosen.
  void Add(const TimedOperation& operation);

  // Stores the most frequent choice, if there was any.
  void Finish(Cell& cell) const;

 private:
  std::vector<std::pair<Choice, int64_t>> counts_;
};

}  // namespace commreplay
