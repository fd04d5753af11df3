#include "trace/match/order.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <span>
#include <stdexcept>
#include <utility>

#include "trace/base/units.h"
#include "trace/launch.h"
#include "trace/match/agree.h"

namespace commreplay {
namespace {

struct RankState {
  std::span<const Call> calls;
  const LaunchGraph* graph = nullptr;
  std::vector<int32_t> calls_left;  // By launch.
  int32_t head = 0;                 // The first launch that has not ended.
  // Only with overtaking:
  int32_t issued = 0;
  std::vector<int32_t> waits_left;         // By launch: those that must end before it is issued,
  std::vector<int32_t> predecessors_left;  // and before it starts.

  [[nodiscard]] bool finished() const { return head == graph->size(); }

  // A job can outlive sends and receives that cross on one communicator: NCCL buffers small sends,
  // and MPI and Gloo do not order them. So across streams only collectives prove a deadlock.
  [[nodiscard]] bool MustFollow(int32_t later, int32_t earlier) const {
    const Launch& first = graph->launches[earlier];
    const Launch& second = graph->launches[later];
    return first.stream == second.stream || (!IsPointToPoint(calls[first.first_call].op) &&
                                             !IsPointToPoint(calls[second.first_call].op));
  }
};

// Counts members as they reach operations, and queues the operations that all have reached.
struct Arrivals {
  std::vector<int32_t> members;
  std::deque<OperationId> ready;
};

class Trial {
 public:
  Trial(const MatchedTrace& matched, Overtaking overtaking)
      : matched_(matched),
        overtaking_(overtaking == Overtaking::kYes),
        classes_(RankClasses(matched.folding(), matched.trace.ranks.size())),
        done_(matched.operations.size()) {
    for (const Program& program : matched.trace.programs) graphs_.push_back(GraphOf(program));
    in_turn_.members.resize(done_.size());
    if (overtaking_) {
      on_streams_.members.resize(done_.size());
      result_.calls_as_run.resize(matched.trace.ranks.size());
    }
    for (const RankClass& one : classes_) Start(one.rank_index);
  }

  OrderTrial Run() {
    while (!in_turn_.ready.empty() || !on_streams_.ready.empty()) {
      std::deque<OperationId>& ready = in_turn_.ready.empty() ? on_streams_.ready : in_turn_.ready;
      // Without overtaking any order gives the same answer, and the newest is still in the cache.
      const OperationId id = overtaking_ ? ready.front() : ready.back();
      overtaking_ ? ready.pop_front() : ready.pop_back();
      if (done_[id]) continue;
      done_[id] = true;
      for (const CallRef call : MembersOf(matched_, matched_.operations[id])) End(call);
    }
    const auto stuck = std::find_if(ranks_.begin(), ranks_.end(),
                                    [](const RankState& rank) { return !rank.finished(); });
    if (stuck != ranks_.end()) {
      result_.deadlock =
          DescribeCycle(OpenCall(classes_[stuck - ranks_.begin()].rank_index, stuck->head));
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] size_t ClassOf(int32_t rank_index) const {
    return ClassOfRank(matched_.folding(), rank_index);
  }

  void Start(int32_t rank_index) {
    const RankTrace& traced = matched_.trace.ranks[rank_index];
    const LaunchGraph& graph = graphs_[traced.program];
    RankState& rank =
        ranks_.emplace_back(RankState{.calls = CallsOf(matched_.trace, traced), .graph = &graph});
    rank.calls_left.reserve(graph.launches.size());
    for (const Launch& launch : graph.launches) rank.calls_left.push_back(launch.call_count());
    if (!rank.finished()) Arrive(in_turn_, rank_index, 0);
    if (!overtaking_) return;
    for (int32_t index = 0; index <= graph.size(); ++index) {
      rank.waits_left.push_back(static_cast<int32_t>(graph.awaited[index].size()));
    }
    for (int32_t index = 0; index < graph.size(); ++index) {
      rank.predecessors_left.push_back(static_cast<int32_t>(
          std::ranges::count_if(graph.predecessors[index],
                                [&](int32_t earlier) { return rank.MustFollow(index, earlier); })));
    }
    Issue(rank_index);
  }

  void Arrive(Arrivals& arrivals, int32_t rank_index, int32_t launch_index) {
    const Launch& launch = ranks_[ClassOf(rank_index)].graph->launches[launch_index];
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      const OperationId id = matched_.operation_of[rank_index][call];
      if (++arrivals.members[id] == matched_.operations[id].member_count) {
        arrivals.ready.push_back(id);
      }
    }
  }

  void Issue(int32_t rank_index) {
    RankState& rank = ranks_[ClassOf(rank_index)];
    for (; rank.issued < rank.graph->size() && rank.waits_left[rank.issued] == 0; ++rank.issued) {
      if (rank.predecessors_left[rank.issued] == 0) Arrive(on_streams_, rank_index, rank.issued);
    }
  }

  void End(CallRef call) {
    RankState& rank = ranks_[ClassOf(call.rank_index)];
    const int32_t index = rank.graph->launch_of_call[call.call];
    const Launch& launch = rank.graph->launches[index];
    if (overtaking_ && rank.calls_left[index] == launch.call_count()) {
      for (int32_t own = launch.first_call; own < launch.end_call; ++own) {
        result_.calls_as_run[call.rank_index].push_back(own);
      }
    }
    if (--rank.calls_left[index] > 0) return;
    if (index == rank.head) {
      while (!rank.finished() && rank.calls_left[rank.head] == 0) ++rank.head;
      if (!rank.finished()) Arrive(in_turn_, call.rank_index, rank.head);
    }
    if (!overtaking_) return;
    for (const int32_t next : rank.graph->successors[index]) {
      if (rank.MustFollow(next, index) && --rank.predecessors_left[next] == 0 &&
          next < rank.issued) {
        Arrive(on_streams_, call.rank_index, next);
      }
    }
    --rank.waits_left[launch.awaited_before];
    Issue(call.rank_index);
  }

  // A call that keeps the launch from ending.
  [[nodiscard]] CallRef OpenCall(int32_t rank_index, int32_t launch) const {
    int32_t call = ranks_[ClassOf(rank_index)].graph->launches[launch].first_call;
    while (done_[matched_.operation_of[rank_index][call]]) ++call;
    return {rank_index, call};
  }

  // The started launch that keeps this one from starting, or itself if it has started.
  [[nodiscard]] int32_t Blocker(const RankState& rank, int32_t launch) const {
    if (!overtaking_) return rank.head;
    const auto is_open = [&](int32_t other) { return rank.calls_left[other] > 0; };
    if (launch >= rank.issued) {
      const std::span<const int32_t> awaited = rank.graph->awaited[rank.issued];
      launch = *std::ranges::find_if(awaited, is_open);
    }
    while (rank.predecessors_left[launch] > 0) {
      const std::span<const int32_t> predecessors = rank.graph->predecessors[launch];
      launch = *std::ranges::find_if(predecessors, [&](int32_t earlier) {
        return is_open(earlier) && rank.MustFollow(launch, earlier);
      });
    }
    return launch;
  }

  // Where a member that has not reached this call's operation is stuck.
  [[nodiscard]] CallRef AwaitedBy(CallRef call) const {
    const OperationId id = matched_.operation_of[call.rank_index][call.call];
    for (const CallRef member : MembersOf(matched_, matched_.operations[id])) {
      const RankState& rank = ranks_[ClassOf(member.rank_index)];
      const int32_t launch = rank.graph->launch_of_call[member.call];
      const int32_t blocker = Blocker(rank, launch);
      if (blocker != launch) return OpenCall(member.rank_index, blocker);
    }
    throw std::logic_error("an operation that every member has reached did not run");
  }

  [[nodiscard]] std::string DescribeCycle(CallRef call) const {
    constexpr int64_t kMaxLines = 12;
    std::vector<CallRef> path;
    std::map<std::pair<int32_t, int32_t>, size_t> place;
    while (place.try_emplace({call.rank_index, call.call}, path.size()).second) {
      path.push_back(call);
      call = AwaitedBy(call);
    }
    const auto cycle = std::span(path).subspan(place.at({call.rank_index, call.call}));
    const Trace& trace = matched_.trace;
    std::string text;
    for (int64_t line = 0; line < std::min(kMaxLines, std::ssize(cycle)); ++line) {
      const CallRef waiting = cycle[line];
      text += fmt::format(
          "\n  {} waits on {} for rank {}", DescribeCall(trace, waiting),
          Describe(GroupOf(trace, trace.ranks[waiting.rank_index], CallAt(trace, waiting))),
          trace.ranks[cycle[(line + 1) % cycle.size()].rank_index].rank);
    }
    if (std::ssize(cycle) > kMaxLines) {
      text += fmt::format("\n  and {} back to the first",
                          Plural(std::ssize(cycle) - kMaxLines, "more wait"));
    }
    return text;
  }

  const MatchedTrace& matched_;
  bool overtaking_;
  std::vector<RankClass> classes_;
  std::vector<LaunchGraph> graphs_;  // By program.
  std::vector<RankState> ranks_;     // By class.
  std::vector<bool> done_;           // By operation.
  Arrivals in_turn_;                 // Reached with all of the rank's earlier launches ended.
  Arrivals on_streams_;              // Reached as soon as the graph allows.
  OrderTrial result_;
};

}  // namespace

OrderTrial TryOrder(const MatchedTrace& matched, Overtaking overtaking) {
  return Trial(matched, overtaking).Run();
}

}  // namespace commreplay
