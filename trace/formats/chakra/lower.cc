#include "trace/formats/chakra/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace commreplay::chakra {
namespace {

// Whether the second call cannot start before the first has ended, even if the rank does not wait.
bool FollowsOnStream(const Call& first, const Call& second) {
  if (first.coalesced || second.coalesced || first.stream != second.stream) return false;
  return first.stream || (first.group_slot == second.group_slot && !IsPointToPoint(first.op) &&
                          !IsPointToPoint(second.op));
}

// Where a node stands among the program's calls. A launch is known by its first call, and the end
// of the program by the number of calls.
struct Place {
  Maybe<int32_t> call;
  int32_t launch = 0;         // Of a call.
  int32_t needed_before = 0;  // The first launch that depends on the node, however indirectly.
  // A send releases its dependents when it is posted, and those may be issued with it or before it.
  // They then wait only for what it waits for, as if it were compute that takes no time.
  bool is_passed = false;
  int32_t after_call = -1;  // The last call that it has to wait for, however indirectly.
};

class Lowering {
 public:
  Lowering(const Graph& graph, std::span<const NodeIndex> order, RankRecording& rank)
      : graph_(graph),
        order_(order),
        rank_(rank),
        places_(graph.nodes.size(), {.needed_before = static_cast<int32_t>(order.size())}) {}

  void AddCalls() {
    std::vector<Call>& calls = rank_.program.calls;
    const auto count = static_cast<int32_t>(order_.size());
    calls.reserve(count);
    int32_t launch = 0;
    for (int32_t index = 0; index < count; ++index) {
      const int32_t in_file = *graph_.nodes[order_[index]].call;
      Call& call = calls.emplace_back(graph_.program.calls[in_file]);
      call.wait_after = count - index - 1;
      if (!call.coalesced || call.coalesced != calls[launch].coalesced) launch = index;
      places_[order_[index]].call = index;
      places_[order_[index]].launch = launch;
      if (!graph_.times.empty()) rank_.times.push_back(graph_.times[in_file]);
    }
    for (auto node = static_cast<NodeIndex>(places_.size()); node-- > 0;) {
      const Place& place = places_[node];
      if (place.call) Require(node, place.launch, &calls[*place.call]);
      if (ActsAsCompute(node)) Require(node, place.needed_before, nullptr);
    }
  }

  // Compute follows the last call that it waits for, so that none is held up behind compute that
  // waits longer. What an earlier launch needs goes first.
  void AddWork() {
    std::vector<std::tuple<int32_t, int32_t, NodeIndex>> turns;
    for (NodeIndex node = 0; node < std::ssize(places_); ++node) {
      if (!ActsAsCompute(node)) continue;
      if (const Node& own = graph_.nodes[node]; own.step && !own.call)
        whole_steps_.insert(*own.step);
      Place& place = places_[node];
      for (const NodeIndex dependency : graph_.dependencies[node]) {
        const Place& before = places_[dependency];
        place.after_call =
            std::max(place.after_call,
                     IsAwaited(before, place.needed_before) ? *before.call : before.after_call);
      }
      turns.emplace_back(place.after_call, place.needed_before, node);
    }
    std::ranges::sort(turns);
    // Our own files of a recording hold its idle time as compute.
    const bool is_inferred = graph_.in_issue_order && !graph_.times.empty();
    work_ = {.source = is_inferred ? WorkSource::kInferred : WorkSource::kStated,
             .lanes = {"calls"}};
    compute_ids_.resize(places_.size());
    for (const auto& [after_call, needed_before, node] : turns) {
      while (call_ids_.size() < order_.size() &&
             places_[order_[call_ids_.size()]].launch <= after_call) {
        AddNextCall();
      }
      AddCompute(node);
    }
    while (call_ids_.size() < order_.size()) AddNextCall();
    rank_.work = std::move(work_);
  }

 private:
  struct Lane {
    int16_t number = 0;
    Maybe<ActivityId> latest;
  };

  static bool IsAwaited(const Place& place, int32_t before_launch) {
    return place.call && place.launch < before_launch;
  }

  [[nodiscard]] bool ActsAsCompute(NodeIndex node) const {
    return !places_[node].call || places_[node].is_passed;
  }

  // Has the node's dependencies end before a launch. `issued` is the node's call, if that is meant.
  void Require(NodeIndex node, int32_t launch, const Call* issued) {
    for (const NodeIndex dependency : graph_.dependencies[node]) {
      Place& before = places_[dependency];
      if (!IsAwaited(before, launch)) {
        before.is_passed = true;
        before.needed_before = std::min(before.needed_before, launch);
        continue;
      }
      Call& awaited = rank_.program.calls[*before.call];
      if (issued != nullptr && FollowsOnStream(awaited, *issued)) continue;
      awaited.wait_after = std::min(*awaited.wait_after, launch - *before.call - 1);
    }
  }

  [[nodiscard]] std::vector<Dependency> WaitsOf(NodeIndex node, int32_t launch) const {
    std::vector<Dependency> after;
    for (const NodeIndex dependency : graph_.dependencies[node]) {
      const Place& before = places_[dependency];
      after.push_back(
          {IsAwaited(before, launch) ? call_ids_[*before.call] : compute_ids_[dependency]});
    }
    return after;
  }

  // Unless the file says which steps its compute is in, that is the step of the call that needs it.
  [[nodiscard]] Maybe<int32_t> StepOf(NodeIndex node, int32_t call) const {
    const Maybe<int32_t> own = graph_.nodes[node].step;
    if (!whole_steps_.empty()) return own && whole_steps_.contains(*own) ? own : Maybe<int32_t>();
    const std::vector<Call>& calls = rank_.program.calls;
    return calls.empty() ? own : calls[std::min<size_t>(call, calls.size() - 1)].step;
  }

  void AddNextCall() {
    const size_t index = call_ids_.size();
    const Activity call{
        .kind = WorkKind::kCall,
        .step = StepOf(order_[index], static_cast<int32_t>(index)),
        .duration_ns = rank_.times.empty() ? 0 : rank_.times[index].duration_ns.value_or(0)};
    const NodeIndex node = order_[index];
    call_ids_.push_back(AddActivity(work_, call, WaitsOf(node, places_[node].launch)));
  }

  // As in ASTRA-sim, the host and the device, or each of its streams, run one node at a time.
  void AddCompute(NodeIndex index) {
    const Node& node = graph_.nodes[index];
    const int32_t launch = places_[index].needed_before;
    std::vector<Dependency> after = WaitsOf(index, launch);
    Lane& lane = LaneOf(node);
    const bool takes_turns = node.compute_ns > 0 && !node.lane && !graph_.in_issue_order;
    if (takes_turns && lane.latest) after.push_back({*lane.latest});
    const Activity activity{
        .kind = node.on_host || node.compute_ns == 0 ? WorkKind::kHost : WorkKind::kCompute,
        .lane = lane.number,
        .step = StepOf(index, launch),
        .duration_ns = node.compute_ns};
    compute_ids_[index] = AddActivity(work_, activity, after);
    if (takes_turns) lane.latest = compute_ids_[index];
  }

  Lane& LaneOf(const Node& node) {
    constexpr size_t kMaxLanes = 1 << 10;  // They only show the work.
    const Maybe<int32_t> number = node.lane ? node.lane : node.stream;
    const auto [entry, is_new] = lanes_.try_emplace({node.on_host, number.value_or(-1)});
    if (is_new && work_.lanes.size() < kMaxLanes) {
      entry->second.number = static_cast<int16_t>(work_.lanes.size());
      work_.lanes.push_back(number
                                ? fmt::format("{} {}", node.on_host ? "thread" : "stream", *number)
                                : std::string(node.on_host ? "host" : "compute"));
    }
    return entry->second;
  }

  const Graph& graph_;
  std::span<const NodeIndex> order_;
  RankRecording& rank_;
  std::vector<Place> places_;  // By node.
  WorkGraph work_;
  std::set<int32_t> whole_steps_;        // Those that compute nodes name.
  std::vector<ActivityId> call_ids_;     // By call, so far.
  std::vector<ActivityId> compute_ids_;  // By node.
  std::map<std::pair<bool, int32_t>, Lane> lanes_;
};

}  // namespace

void LowerToProgram(Graph& graph, std::span<const NodeIndex> order, RankRecording& rank) {
  Lowering lowering(graph, order, rank);
  lowering.AddCalls();
  if (std::ranges::any_of(graph.nodes, [](const Node& node) { return node.compute_ns > 0; })) {
    lowering.AddWork();
  }
  rank.clock = rank.times.empty() ? Clock::kNone : graph.clock;
  rank.program.splits = std::move(graph.program.splits);
}

}  // namespace commreplay::chakra
