#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "trace/base/notes.h"
#include "trace/call.h"
#include "trace/trace.h"

namespace commreplay::chakra {

using NodeIndex = int32_t;

// A list of nodes for each node, stored end to end.
template <typename Id>
class Adjacency {
 public:
  void Add(const auto& list) {
    ids_.insert(ids_.end(), list.begin(), list.end());
    ends_.push_back(ids_.size());
  }
  std::span<const Id> operator[](NodeIndex node) const {
    return {ids_.data() + ends_[node], ids_.data() + ends_[node + 1]};
  }
  [[nodiscard]] NodeIndex size() const { return static_cast<NodeIndex>(ends_.size()) - 1; }
  [[nodiscard]] int64_t edges() const { return std::ssize(ids_); }

 private:
  std::vector<Id> ids_;
  std::vector<size_t> ends_{0};
};

struct Node {
  Maybe<int32_t> call;  // An index into Graph::program's calls. Other nodes are compute.
  bool on_host = false;
  Maybe<int32_t> lane;    // The thread or stream that it ran on, if it is from a recording.
  Maybe<int32_t> stream;  // That a generator gave it.
  Maybe<int32_t> step;    // That our own files give it.
  int64_t compute_ns = 0;
};

// What a communication node says beyond its Call.
struct Envelope {
  Maybe<int32_t> peer_rank;  // Of a send or receive.
  int32_t tag = 0;
};

// A value of pg_name. The empty one is the whole job.
struct GroupUse {
  std::string name;
  // Our own files mark a group whose members were not recorded: its size, or 0 if that is unknown.
  Maybe<int32_t> unlisted_size;
  // Of a collective on only some of the network's dimensions: whether it is on each.
  std::vector<bool> dimensions;
};

using GroupMembers = std::map<std::string, std::vector<int32_t>>;

// One rank's file.
struct Graph {
  std::string path;
  Maybe<int32_t> rank;  // From the name PREFIX.RANK.et, until the job is resolved.
  Maybe<int32_t> world_size;
  bool in_issue_order = false;  // The calls need no ordering, and state which are coalesced.
  Clock clock = Clock::kDevice;

  // A node comes after those that it depends on.
  std::vector<Node> nodes;
  Adjacency<NodeIndex> dependencies;

  // Calls in the file's order, with the sizes that need no group to tell.
  Program program;
  std::vector<Envelope> envelopes;  // One per call.
  std::vector<CallTime> times;      // One per call, or none.
  std::vector<GroupUse> uses;       // By Call::group_slot.
  GroupMembers declared;            // By PyTorch's process_group:init node.
  Notes notes;
};

// Dependencies as the file states them, by node in the file's order.
struct StatedDependencies {
  std::vector<uint64_t> ids;
  Adjacency<uint64_t> data;
  Adjacency<uint64_t> control;
};

// Sets `graph.dependencies` and sorts the nodes, keeping the file's order where they allow it.
// Nodes with a lane gain the dependencies that it implies. A cycle of data dependencies is an
// Error.
void SortByDependencies(const StatedDependencies& stated, Graph& graph);

}  // namespace commreplay::chakra
