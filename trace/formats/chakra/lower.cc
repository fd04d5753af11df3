#include "trace/formats/chakra/lower.h"

#include <algorithm>
#include <array>
#include <utility>

#include "trace/base/note_ids.h"

namespace commreplay::chakra {
namespace {

// Whether the second call cannot start before the first has ended, even if the rank does not wait.
bool FollowsOnStream(const Call& first, const Call& second) {
  if (first.coalesced || second.coalesced || first.stream != second.stream) return false;
  return first.stream || (first.group_slot == second.group_slot && !IsPointToPoint(first.op) &&
                          !IsPointToPoint(second.op));
}

// Times here are on a clock that only compute advances. As in ASTRA-sim, the host and the device
// each run one compute node at a time.
class Lowering {
 public:
  Lowering(const Graph& graph, std::vector<Call>& calls)
      : graph_(graph), calls_(calls), states_(graph.nodes.size()) {}

  void AddLaunch(std::span<const NodeIndex> nodes) {
    int64_t needed_ns = now_ns_;
    after_waits_ns_ = {};
    for (const NodeIndex node : nodes) {
      const Call& call = graph_.program.calls[*graph_.nodes[node].call];
      for (const NodeIndex dependency : graph_.dependencies[node]) {
        const Maybe<int32_t> issued = states_[dependency].issued_as;
        if (issued && FollowsOnStream(calls_[*issued], call)) continue;
        needed_ns = std::max(needed_ns, Finish(dependency));
      }
    }
    if (after_waits_ns_ && needed_ns - *after_waits_ns_ > now_ns_) {
      const int64_t overlap_end_ns = needed_ns - *after_waits_ns_;
      calls_.back().overlap_ns = overlap_end_ns - std::exchange(now_ns_, overlap_end_ns);
    }
    for (const NodeIndex node : nodes) {
      // Even a send that an earlier launch has passed through is yet to be waited for.
      states_[node] = {.issued_as = static_cast<int32_t>(calls_.size())};
      Call& call = calls_.emplace_back(graph_.program.calls[*graph_.nodes[node].call]);
      call.compute_ns = needed_ns - std::exchange(now_ns_, needed_ns);
    }
  }

  [[nodiscard]] bool has_gaps() const { return now_ns_ > 0; }

  [[nodiscard]] int64_t UnneededComputeNodes() const {
    int64_t count = 0;
    for (size_t node = 0; node < states_.size(); ++node) {
      count += !states_[node].end_ns && graph_.nodes[node].compute_ns > 0 ? 1 : 0;
    }
    return count;
  }

 private:
  struct State {
    Maybe<int32_t> issued_as;  // An index into the calls.
    Maybe<int64_t> end_ns;
    // The call before which the node is waited for, or a call that it depends on is.
    size_t held_up_before = 0;
  };

  // Runs or waits for a node and all that it needs, and returns when it ends. A send that is issued
  // with or after its dependents only passes its own dependencies on.
  int64_t Finish(NodeIndex root) {
    for (Open(root); !stack_.empty();) {
      auto& [node, next] = stack_.back();
      const std::span<const NodeIndex> dependencies = graph_.dependencies[node];
      if (next < dependencies.size()) {
        Open(dependencies[next++]);
        continue;
      }
      int64_t end_ns = 0;
      size_t& held_up_before = states_[node].held_up_before;
      for (const NodeIndex before : dependencies) {
        end_ns = std::max(end_ns, states_[before].end_ns.value_or(0));
        held_up_before = std::max(held_up_before, states_[before].held_up_before);
      }
      if (const Node& compute = graph_.nodes[node]; compute.compute_ns > 0) {
        int64_t& free_ns = free_ns_[compute.on_host ? 1 : 0];
        end_ns = free_ns = std::max(end_ns, free_ns) + compute.compute_ns;
        if (after_waits_ns_ && held_up_before == calls_.size()) {
          after_waits_ns_ = *after_waits_ns_ + compute.compute_ns;
        }
      }
      states_[node].end_ns = end_ns;
      stack_.pop_back();
    }
    return *states_[root].end_ns;
  }

  void Open(NodeIndex node) {
    State& state = states_[node];
    if (state.end_ns) return;
    if (!state.issued_as) {
      stack_.emplace_back(node, 0);
      return;
    }
    const int32_t index = *state.issued_as;
    calls_[index].wait_after = static_cast<int32_t>(calls_.size()) - index - 1;
    state.end_ns = now_ns_;
    state.held_up_before = calls_.size();
    after_waits_ns_ = after_waits_ns_.value_or(0);
  }

  const Graph& graph_;
  std::vector<Call>& calls_;
  std::vector<State> states_;
  std::vector<std::pair<NodeIndex, size_t>> stack_;
  int64_t now_ns_ = 0;
  // If the launch being added waits for calls, the compute that needs them. The rest overlaps them.
  Maybe<int64_t> after_waits_ns_;
  std::array<int64_t, 2> free_ns_{};  // The device and the host.
};

}  // namespace

void LowerToProgram(Graph& graph, std::span<const NodeIndex> order, RankRecording& rank) {
  std::vector<Call>& calls = rank.program.calls;
  calls.reserve(order.size());
  const auto coalesced_at = [&](size_t at) {
    return graph.program.calls[*graph.nodes[order[at]].call].coalesced;
  };
  Lowering lowering(graph, calls);
  for (size_t first = 0, end = 0; first < order.size(); first = end) {
    ++end;
    while (end < order.size() && coalesced_at(first) && coalesced_at(end) == coalesced_at(first))
      ++end;
    lowering.AddLaunch(order.subspan(first, end - first));
  }
  for (size_t index = 0; index < calls.size(); ++index) {
    Call& call = calls[index];
    if (!call.wait_after) call.wait_after = static_cast<int32_t>(calls.size() - index - 1);
    if (!lowering.has_gaps()) call.compute_ns = {};
    if (!graph.times.empty()) rank.times.push_back(graph.times[*graph.nodes[order[index]].call]);
  }
  rank.clock = rank.times.empty() ? Clock::kNone : graph.clock;
  rank.program.splits = std::move(graph.program.splits);
  graph.notes.Add(NoteId::kComputeOutsideGaps,
                  "Compute nodes that no call depends on are in no gap, so a paced run omits them.",
                  calls.empty() ? 0 : lowering.UnneededComputeNodes());
}

}  // namespace commreplay::chakra
