#include "trace/formats/pytorch/execution_trace/node_clock.h"

#include <algorithm>
#include <limits>
#include <map>

namespace commreplay {

// Nodes begin on even ticks and end on odd ones, so that no two moments are equal.
void NodeClock::Add(int64_t id, int64_t parent, int64_t thread, int64_t order,
                    bool on_worker_thread) {
  const int64_t end = on_worker_thread ? 2 * order + 1 : std::numeric_limits<int64_t>::max();
  nodes_.push_back({id, parent, {thread, 2 * order, end}, on_worker_thread});
}

void NodeClock::Settle() {
  std::sort(nodes_.begin(), nodes_.end(), [](const Node& a, const Node& b) { return a.id < b.id; });
  std::vector<Node*> in_order;
  for (Node& node : nodes_) {
    if (!node.on_worker_thread) in_order.push_back(&node);
  }
  std::stable_sort(in_order.begin(), in_order.end(),
                   [](const Node* a, const Node* b) { return a->extent.start < b->extent.start; });
  std::map<int64_t, std::vector<Extent*>> open_by_thread;
  for (Node* node : in_order) {
    const int64_t parent_start = ExtentOf(node->parent).value_or(Extent()).start;
    std::vector<Extent*>& open = open_by_thread[node->extent.thread];
    for (; !open.empty() && open.back()->start > parent_start; open.pop_back()) {
      open.back()->end = node->extent.start - 1;
    }
    open.push_back(&node->extent);
  }
}

std::optional<Extent> NodeClock::ExtentOf(int64_t id) const {
  const auto node = std::partition_point(nodes_.begin(), nodes_.end(),
                                         [&](const Node& one) { return one.id < id; });
  if (node == nodes_.end() || node->id != id) return std::nullopt;
  return node->extent;
}

}  // namespace commreplay
