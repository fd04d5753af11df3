#include "trace/formats/chakra/graph.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"

namespace commreplay::chakra {
namespace {

// Turns ids into indices, and leaves out those of absent nodes.
Adjacency<NodeIndex> Resolve(std::span<const uint64_t> ids, const Adjacency<uint64_t>& stated) {
  std::vector<std::pair<uint64_t, NodeIndex>> by_id;
  by_id.reserve(ids.size());
  for (const uint64_t id : ids) by_id.emplace_back(id, by_id.size());
  if (!std::is_sorted(ids.begin(), ids.end())) std::sort(by_id.begin(), by_id.end());

  Adjacency<NodeIndex> resolved;
  std::vector<NodeIndex> list;
  for (NodeIndex node = 0; node < stated.size(); ++node) {
    list.clear();
    for (const uint64_t id : stated[node]) {
      const auto found = std::lower_bound(by_id.begin(), by_id.end(), std::pair(id, 0));
      if (found == by_id.end() || found->first != id) continue;
      if (found + 1 != by_id.end() && found[1].first == id) {
        throw Error("node {} depends on node {}, but two nodes have that id", ids[node], id);
      }
      list.push_back(found->second);
    }
    resolved.Add(list);
  }
  return resolved;
}

struct Sorted {
  std::vector<NodeIndex> order;
  Maybe<NodeIndex> on_cycle;
};

// Depth first, with a stack of its own: a chain may be millions of nodes long.
Sorted Sort(const Adjacency<NodeIndex>& dependencies) {
  enum class Mark : uint8_t { kUnseen, kOpen, kPlaced };
  std::vector<Mark> marks(dependencies.size(), Mark::kUnseen);
  std::vector<std::pair<NodeIndex, size_t>> stack;
  Sorted sorted;
  const auto open = [&](NodeIndex node) {
    if (marks[node] != Mark::kUnseen) return;
    marks[node] = Mark::kOpen;
    stack.emplace_back(node, 0);
  };
  for (NodeIndex root = 0; root < dependencies.size(); ++root) {
    for (open(root); !stack.empty();) {
      auto& [node, next] = stack.back();
      if (next == dependencies[node].size()) {
        marks[node] = Mark::kPlaced;
        sorted.order.push_back(node);
        stack.pop_back();
        continue;
      }
      const NodeIndex dependency = dependencies[node][next++];
      if (marks[dependency] == Mark::kOpen) return {.on_cycle = dependency};
      open(dependency);
    }
  }
  return sorted;
}

// The converter's dependencies leave out that a thread or a stream runs one thing at a time, and
// that PyTorch holds a NCCL kernel until the kernels launched before it have ended.
class Lanes {
 public:
  void AddImplied(const Node& node, NodeIndex index, std::vector<NodeIndex>& dependencies) {
    if (!node.lane) return;
    const Maybe<NodeIndex> previous = std::exchange(last_[{node.on_host, *node.lane}], index);
    if (previous) dependencies.push_back(*previous);
    if (node.call && last_kernel_) dependencies.push_back(*last_kernel_);
    if (!node.call && !node.on_host) last_kernel_ = index;
  }

 private:
  std::map<std::pair<bool, int32_t>, Maybe<NodeIndex>> last_;
  Maybe<NodeIndex> last_kernel_;
};

void Renumber(std::span<const NodeIndex> order, const Adjacency<NodeIndex>& dependencies,
              Graph& graph) {
  std::vector<NodeIndex> new_index(order.size());
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  std::vector<NodeIndex> list;
  Lanes lanes;
  for (const NodeIndex node : order) {
    new_index[node] = static_cast<NodeIndex>(nodes.size());
    nodes.push_back(graph.nodes[node]);
    list.clear();
    for (const NodeIndex dependency : dependencies[node]) list.push_back(new_index[dependency]);
    lanes.AddImplied(nodes.back(), new_index[node], list);
    graph.dependencies.Add(list);
  }
  graph.nodes = std::move(nodes);
}

}  // namespace

// In a converted PyTorch trace a control dependency is the caller of an operator, which orders
// nothing. Generators that write no data dependencies use control dependencies in their place.
void SortByDependencies(const StatedDependencies& stated, Graph& graph) {
  const bool by_control = stated.data.edges() == 0;
  const Adjacency<uint64_t>& chosen = by_control ? stated.control : stated.data;
  const Adjacency<NodeIndex> dependencies = Resolve(stated.ids, chosen);
  const Sorted sorted = Sort(dependencies);
  if (sorted.on_cycle && !by_control) {
    throw Error("node {} depends on itself through a cycle of data dependencies, so it cannot run",
                stated.ids[*sorted.on_cycle]);
  }
  if (sorted.on_cycle) {
    graph.notes.Add(NoteId::kControlCycleIgnored,
                    "Control dependencies that form a cycle were ignored.", chosen.edges());
    const Adjacency<NodeIndex> none = Resolve(stated.ids, stated.data);
    Renumber(Sort(none).order, none, graph);
    return;
  }
  graph.notes.Add(NoteId::kControlDependenciesIgnored,
                  "Control dependencies were ignored; the order follows the data dependencies.",
                  by_control ? 0 : stated.control.edges());
  graph.notes.Add(NoteId::kDanglingDependencies,
                  "Dependencies on nodes that are not in the file were ignored.",
                  chosen.edges() - dependencies.edges());
  Renumber(sorted.order, dependencies, graph);
}

}  // namespace commreplay::chakra
