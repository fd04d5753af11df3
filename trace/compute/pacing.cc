#include "trace/compute/pacing.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace commreplay {
namespace {

// A time is the latest of some nodes' times, each plus an offset. A run of kernels that wait for
// nothing new only adds to the offsets, which is what makes the pacing small.
struct Term {
  int32_t node = 0;
  int64_t offset_ns = 0;
};
using Time = std::vector<Term>;

// A time of more terms becomes a join, so that the reduction stays linear.
constexpr size_t kMaxTerms = 4;

class Reducer {
 public:
  explicit Reducer(int32_t launches)
      : pacing_{.launches = launches,
                .input_counts = std::vector<int32_t>(launches + 2),
                .unseen_wait_ns = std::vector<int64_t>(launches)} {}

  Pacing Reduce(const WorkGraph& graph, std::span<const Launch> launches) && {
    const Time start = {{pacing_.start(), 0}};
    std::vector<Time> ends(graph.activities.size());
    Time end_of_work = start;
    std::vector<ActivityId> unlaunched;  // The calls so far of the next launch.
    int32_t launch = 0;
    for (ActivityId id = 0; id < std::ssize(graph.activities); ++id) {
      const Activity& activity = graph.activities[id];
      if (DependenciesOf(graph, id).empty()) ends[id] = start;
      for (const auto& [on, lag_ns] : DependenciesOf(graph, id)) {
        Include(on == kStartOfWork ? start : ends[on], lag_ns, ends[id]);
      }
      if (activity.kind == WorkKind::kCall) {
        Connect(ends[id], launch);
        pacing_.unseen_wait_ns[launch] =
            std::max(pacing_.unseen_wait_ns[launch], activity.unseen_wait_ns);
        unlaunched.push_back(id);
        if (std::ssize(unlaunched) < launches[launch].end_call - launches[launch].first_call)
          continue;
        for (const ActivityId call : std::exchange(unlaunched, {})) ends[call] = {{launch, 0}};
        ++launch;
      } else {
        for (Term& term : ends[id]) term.offset_ns += activity.duration_ns;
      }
      Include(ends[id], 0, end_of_work);
    }
    Connect(end_of_work, pacing_.end());
    SortEdges();
    return std::move(pacing_);
  }

 private:
  // Makes `time` no earlier than `other` plus a lag.
  void Include(const Time& other, int64_t lag_ns, Time& time) {
    for (const auto& [node, offset_ns] : other) {
      const auto same = std::ranges::find(time, node, &Term::node);
      if (same == time.end()) {
        time.push_back({node, offset_ns + lag_ns});
      } else {
        same->offset_ns = std::max(same->offset_ns, offset_ns + lag_ns);
      }
    }
    if (time.size() <= kMaxTerms) return;
    const auto join = static_cast<int32_t>(pacing_.input_counts.size());
    pacing_.input_counts.push_back(0);
    Connect(time, join);
    time = {{join, 0}};
  }

  void Connect(const Time& time, int32_t to) {
    for (const auto& [node, offset_ns] : time) edges_.push_back({node, {to, offset_ns}});
    pacing_.input_counts[to] += static_cast<int32_t>(time.size());
  }

  void SortEdges() {
    std::vector<int32_t>& firsts = pacing_.first_edges;
    firsts.resize(pacing_.input_counts.size() + 1);
    for (const auto& [from, edge] : edges_) ++firsts[from];
    std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
    pacing_.edges.resize(edges_.size());
    for (const auto& [from, edge] : edges_) pacing_.edges[--firsts[from]] = edge;
  }

  Pacing pacing_;
  std::vector<std::pair<int32_t, Pacing::Edge>> edges_;  // With the node that each leaves.
};

}  // namespace

Pacing PacingOf(const WorkGraph& graph, std::span<const Launch> launches) {
  return Reducer(static_cast<int32_t>(launches.size())).Reduce(graph, launches);
}

PacingWalk::PacingWalk(const Pacing& pacing, int64_t start_ns, std::vector<int32_t>& ready)
    : pacing_(&pacing),
      ready_ns_(pacing.input_counts.size(), start_ns),
      open_inputs_(pacing.input_counts) {
  joins_to_pass_.reserve(open_inputs_.size() - pacing.launches);  // So that End() allocates none.
  End(pacing.start(), start_ns, ready);
}

void PacingWalk::End(int32_t launch, int64_t end_ns, std::vector<int32_t>& ready) {
  const auto pass_on = [&](int32_t node, int64_t time_ns) {
    for (int32_t edge = pacing_->first_edges[node]; edge < pacing_->first_edges[node + 1]; ++edge) {
      const auto [to, lag_ns] = pacing_->edges[edge];
      ready_ns_[to] = std::max(ready_ns_[to], time_ns + lag_ns);
      if (--open_inputs_[to] == 0) (to < pacing_->launches ? ready : joins_to_pass_).push_back(to);
    }
  };
  pass_on(launch, end_ns);
  while (!joins_to_pass_.empty()) {
    const int32_t join = joins_to_pass_.back();
    joins_to_pass_.pop_back();
    pass_on(join, ready_ns_[join]);
  }
}

Maybe<int64_t> PacingWalk::ReadyNs(int32_t launch) const {
  return open_inputs_[launch] == 0 ? ready_ns_[launch] : Maybe<int64_t>();
}

}  // namespace commreplay
