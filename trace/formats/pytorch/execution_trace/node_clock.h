#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/formats/pytorch/timeline.h"

namespace commreplay {

// An execution trace has no times, but it has a tree, and it numbers its nodes in the order in
// which they began. That is enough for a clock: a node ends when the first node that is not beneath
// it begins on its thread.
class NodeClock {
 public:
  // A node on a worker thread is recorded under the caller's, so it ends no other node.
  void Add(int64_t id, int64_t parent, int64_t thread, int64_t order, bool on_worker_thread);

  // Call it once, between adding and asking.
  void Settle();

  [[nodiscard]] std::optional<Extent> ExtentOf(int64_t id) const;

 private:
  struct Node {
    int64_t id = 0;
    int64_t parent = 0;
    Extent extent;
    bool on_worker_thread = false;
  };
  std::vector<Node> nodes_;
};

}  // namespace commreplay
