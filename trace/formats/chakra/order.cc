#include "trace/formats/chakra/order.h"

#include <algorithm>
#include <array>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "trace/base/hasher.h"
#include "trace/base/note_ids.h"

namespace commreplay::chakra {
namespace {

struct NodeRef {
  int32_t graph = 0;
  NodeIndex node = 0;
};

// The nodes that meet: one on each member of a group, or a send and its receive.
struct Meeting {
  std::vector<NodeRef> arrived;
  int32_t expected = 0;
  bool is_transfer = false;
  int64_t ready_ns = 0;
};

// Nodes of one kind meet in order: each rank's first with the others' first, and so on. For a
// collective it is the group, op and size; for a transfer the group, both ends and the tag.
using Kind = std::array<int64_t, 4>;

struct HashKind {
  size_t operator()(const Kind& kind) const {
    Hasher hasher;
    hasher.Add(kind[0], kind[1], kind[2], kind[3]);
    return hasher.value();
  }
};

Kind KindOf(const Graph& graph, int32_t index, int64_t group) {
  const Call& call = graph.program.calls[index];
  const Envelope& envelope = graph.envelopes[index];
  const int32_t own = graph.rank.value_or(0);
  const int32_t peer = envelope.peer_rank.value_or(-1);
  if (call.op == Op::kSend) return {group, own, peer, envelope.tag};
  if (call.op == Op::kRecv) return {group, peer, own, envelope.tag};
  const bool sizes_agree = call.op != Op::kAllToAll && call.op != Op::kScatter;
  return {group, -2, static_cast<int>(call.op), sizes_agree ? call.in_bytes.value_or(0) : 0};
}

// One graph during the walk.
struct Progress {
  std::vector<int32_t> meeting_of_call;
  std::vector<int32_t> unmet;     // By node: dependencies that have not ended.
  std::vector<int64_t> ready_ns;  // By node: when the last one that has ended did.
  // The nodes that depend on node n are dependents[first_dependent[n] .. first_dependent[n + 1]).
  std::vector<size_t> first_dependent;
  std::vector<NodeIndex> dependents;
  std::vector<NodeIndex> order;
  int64_t transfer_round = -1;  // The last round in which the rank had a transfer.
  int32_t coalesced_launches = 0;
};

Progress StartOf(const Graph& graph) {
  const auto nodes = static_cast<NodeIndex>(graph.nodes.size());
  Progress progress{.meeting_of_call = std::vector<int32_t>(graph.program.calls.size()),
                    .ready_ns = std::vector<int64_t>(nodes),
                    .first_dependent = std::vector<size_t>(nodes + 1),
                    .dependents = std::vector<NodeIndex>(graph.dependencies.edges())};
  std::vector<size_t>& first = progress.first_dependent;
  for (NodeIndex node = 0; node < nodes; ++node) {
    progress.unmet.push_back(static_cast<int32_t>(graph.dependencies[node].size()));
    for (const NodeIndex dependency : graph.dependencies[node]) ++first[dependency];
  }
  for (NodeIndex node = 0; node < nodes; ++node) first[node + 1] += first[node];
  for (NodeIndex node = 0; node < nodes; ++node) {
    for (const NodeIndex dependency : graph.dependencies[node]) {
      progress.dependents[--first[dependency]] = node;
    }
  }
  return progress;
}

// Runs all graphs together on a clock on which compute takes its duration and communication one
// tick. Each round issues the meetings that were complete earliest, collectives first. A send
// releases its dependents as soon as it is posted, as in Chakra; under NCCL's rules a ring in which
// everybody sends first would never start.
class Walk {
 public:
  Walk(std::span<Graph> graphs, std::span<const RankRecording> ranks) : graphs_(graphs) {
    for (const Graph& graph : graphs) progress_.push_back(StartOf(graph));
    ArrangeMeetings(ranks);
  }

  // False if the graphs got stuck, and each then had to go on alone.
  bool Run() {
    for (int32_t graph = 0; graph < std::ssize(graphs_); ++graph) {
      for (NodeIndex node = 0; node < std::ssize(graphs_[graph].nodes); ++node) {
        if (progress_[graph].unmet[node] == 0) unblocked_.push_back({graph, node});
      }
    }
    RunRounds();
    if (issued_ == std::ssize(meetings_)) return true;
    for (int32_t graph = 0; graph < std::ssize(graphs_); ++graph) AppendTheRest(graph);
    return false;
  }

  std::vector<std::vector<NodeIndex>> TakeOrders() {
    std::vector<std::vector<NodeIndex>> orders;
    for (Progress& progress : progress_) orders.push_back(std::move(progress.order));
    return orders;
  }

 private:
  // When, whether it is a transfer, and which meeting.
  using Due = std::tuple<int64_t, bool, int32_t>;

  void ArrangeMeetings(std::span<const RankRecording> ranks) {
    struct Series {
      std::vector<int32_t> meetings;
      int32_t graph = -1;
      std::array<size_t, 2> used{};  // By that graph: a rank may both send to itself and receive.
    };
    std::unordered_map<Kind, Series, HashKind> series_of_kind;
    std::map<std::string_view, int64_t> group_numbers;
    for (int32_t index = 0; index < std::ssize(graphs_); ++index) {
      const Graph& graph = graphs_[index];
      std::vector<int64_t> groups;
      for (const Group& group : ranks[index].groups) {
        groups.push_back(group_numbers.try_emplace(group.name, group_numbers.size()).first->second);
      }
      for (const Node& node : graph.nodes) {
        if (!node.call) continue;
        const Call& call = graph.program.calls[*node.call];
        Series& series = series_of_kind[KindOf(graph, *node.call, groups[call.group_slot])];
        if (std::exchange(series.graph, index) != index) series.used = {};
        const size_t position = series.used[call.op == Op::kRecv ? 1 : 0]++;
        if (position == series.meetings.size()) {
          series.meetings.push_back(static_cast<int32_t>(meetings_.size()));
          meetings_.push_back({.is_transfer = IsPointToPoint(call.op)});
        }
        progress_[index].meeting_of_call[*node.call] = series.meetings[position];
        ++meetings_[series.meetings[position]].expected;
      }
    }
  }

  Call& CallOf(NodeRef ref) {
    Graph& graph = graphs_[ref.graph];
    return graph.program.calls[*graph.nodes[ref.node].call];
  }

  void RunRounds() {
    for (int64_t round = 0; StartUnblocked(), !due_.empty(); ++round) {
      const int64_t now_ns = std::get<0>(due_.top());
      for (; !due_.empty() && std::get<0>(due_.top()) == now_ns; due_.pop()) {
        const std::vector<NodeRef> members = std::move(meetings_[std::get<2>(due_.top())].arrived);
        for (const NodeRef member : members) {
          Issue(member, round);
          if (CallOf(member).op != Op::kSend) End(member, now_ns + 1);
        }
        ++issued_;
      }
    }
  }

  void StartUnblocked() {
    while (!unblocked_.empty()) {
      const NodeRef ref = unblocked_.back();
      unblocked_.pop_back();
      const Node& node = graphs_[ref.graph].nodes[ref.node];
      const int64_t ready_ns = progress_[ref.graph].ready_ns[ref.node];
      if (!node.call || CallOf(ref).op == Op::kSend) {
        End(ref, std::min(ready_ns, kEndOfTimeNs) + node.compute_ns);
      }
      if (!node.call) continue;
      const int32_t id = progress_[ref.graph].meeting_of_call[*node.call];
      Meeting& meeting = meetings_[id];
      meeting.arrived.reserve(meeting.expected);
      meeting.arrived.push_back(ref);
      meeting.ready_ns = std::max(meeting.ready_ns, ready_ns);
      if (std::ssize(meeting.arrived) == meeting.expected) {
        due_.emplace(meeting.ready_ns, meeting.is_transfer, id);
      }
    }
  }

  void End(NodeRef ref, int64_t end_ns) {
    Progress& progress = progress_[ref.graph];
    for (size_t at = progress.first_dependent[ref.node];
         at < progress.first_dependent[ref.node + 1]; ++at) {
      const NodeIndex dependent = progress.dependents[at];
      progress.ready_ns[dependent] = std::max(progress.ready_ns[dependent], end_ns);
      if (--progress.unmet[dependent] == 0) unblocked_.push_back({ref.graph, dependent});
    }
  }

  void Issue(NodeRef ref, int64_t round) {
    Progress& progress = progress_[ref.graph];
    if (IsPointToPoint(CallOf(ref).op) && std::exchange(progress.transfer_round, round) == round) {
      Call& previous = CallOf({ref.graph, progress.order.back()});
      if (!previous.coalesced) previous.coalesced = progress.coalesced_launches++;
      CallOf(ref).coalesced = previous.coalesced;
    }
    progress.order.push_back(ref.node);
  }

  void AppendTheRest(int32_t graph) {
    const std::vector<Node>& nodes = graphs_[graph].nodes;
    std::vector<NodeIndex>& order = progress_[graph].order;
    std::vector<bool> issued(nodes.size());
    for (const NodeIndex node : order) issued[node] = true;
    for (NodeIndex node = 0; node < std::ssize(nodes); ++node) {
      if (nodes[node].call && !issued[node]) order.push_back(node);
    }
  }

  // Keeps the sum of many ranks' compute from overflowing.
  static constexpr int64_t kEndOfTimeNs = int64_t{1} << 62;

  std::span<Graph> graphs_;
  std::vector<Progress> progress_;
  std::vector<Meeting> meetings_;
  std::vector<NodeRef> unblocked_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  int64_t issued_ = 0;
};

std::vector<NodeIndex> StatedOrder(const Graph& graph) {
  std::vector<NodeIndex> order;
  for (NodeIndex node = 0; node < std::ssize(graph.nodes); ++node) {
    if (graph.nodes[node].call) order.push_back(node);
  }
  return order;
}

}  // namespace

std::vector<std::vector<NodeIndex>> AgreeOnOrder(std::span<Graph> graphs, Recording& recording) {
  if (std::all_of(graphs.begin(), graphs.end(), [](auto& graph) { return graph.in_issue_order; })) {
    std::vector<std::vector<NodeIndex>> orders;
    for (const Graph& graph : graphs) orders.push_back(StatedOrder(graph));
    return orders;
  }
  Walk walk(graphs, recording.ranks);
  if (!walk.Run()) {
    recording.notes.Add(
        NoteId::kNoCommonOrder,
        "No order of the calls suits every rank's graph. From where they get stuck, "
        "each rank keeps its own; `commreplay check` shows the place.");
  }
  return walk.TakeOrders();
}

}  // namespace commreplay::chakra
