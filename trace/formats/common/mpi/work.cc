#include "trace/formats/common/mpi/work.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <queue>
#include <utility>

namespace commreplay::mpi_recording {
namespace {

// Posting a call in less time counts with the compute after it, which keeps the graph small.
constexpr int64_t kNotablePostNs = 2000;
constexpr int32_t kMostLanes = 1024;

constexpr int16_t kCallLane = 0;
constexpr int32_t kComputeLabel = 1;
constexpr int32_t kPostLabel = 2;
constexpr int32_t kUnreplayedLabel = 3;

// Threads that only take turns are one line of work: each waits for the others outside MPI.
bool DoThreadsOverlap(const Process& process) {
  std::vector<std::array<int64_t, 3>> stays;  // In MPI: from, to and the thread.
  if (std::ranges::all_of(process.calls, [](const MpiCall& call) { return call.thread == 0; })) {
    return false;
  }
  for (const MpiCall& call : process.calls) {
    if (!call.is_blocking) stays.push_back({call.start_ns, call.posted_ns, call.thread});
    if (call.completed_ns) stays.push_back({*call.awaited_ns, *call.completed_ns, call.thread});
  }
  std::ranges::sort(stays);
  return std::ranges::adjacent_find(stays, [](const auto& before, const auto& after) {
           return after[0] < before[1] && after[2] != before[2];
         }) != stays.end();
}

class WorkBuilder {
 public:
  WorkBuilder(std::span<const Process> processes, int32_t process,
              std::span<const MpiOperation> operations, const CallOrder& order, int64_t origin_ns)
      : processes_(processes),
        calls_(processes[process].calls),
        operations_(operations),
        order_(order),
        has_threads_(DoThreadsOverlap(processes[process])),
        work_{.graph = {.source = WorkSource::kCpuProfile,
                        .lanes = {"MPI"},
                        .labels = {"", "between MPI calls", "posting", "not replayed"}},
              .origin_ns = origin_ns},
        posted_after_(calls_.size(), kStartOfWork) {
    work_.awaited_with.resize(order.calls.size());
    for (const int32_t call : order.calls) {
      latest_posts_.push_back(
          std::max(order.posts[call], latest_posts_.empty() ? 0 : latest_posts_.back()));
      work_.wait_after.push_back(static_cast<int32_t>(order.calls.size() - latest_posts_.size()));
    }
  }

  void Add(int32_t number, const Event& event) {
    const MpiCall& call = calls_[event.call];
    Lane& lane = LaneOf(call);
    const WorkKind own_kind = call.is_replayed ? WorkKind::kHost : WorkKind::kFixedCommunication;
    const int32_t own_label = call.is_replayed ? kPostLabel : kUnreplayedLabel;
    if (event.kind == Event::kPost) {
      Advance(lane, call.start_ns, WorkKind::kCompute, kComputeLabel);
      if (lane.tail.size() > 1) Append(lane, {.kind = WorkKind::kHost});
      if (!lane.tail.empty()) posted_after_[event.call] = lane.tail.front().on;
      if (call.posted_ns - call.start_ns >= kNotablePostNs) {
        Advance(lane, call.posted_ns, own_kind, own_label);
      }
    } else if (event.kind != Event::kMeet && call.function != Function::kFinalize) {
      Advance(lane, *call.awaited_ns, WorkKind::kCompute, kComputeLabel);
      if (event.kind == Event::kAwait) return Await(lane, event.call, number);
      Advance(lane, *call.completed_ns, own_kind, own_label);
      if (call.is_replayed) left_.emplace(EndOfOperationNs(call), event.call);
    }
  }

  ProcessWork Finish() && {
    AddCallsUpTo(order_.calls.size());
    return std::move(work_);
  }

 private:
  struct Lane {
    int16_t number = 0;
    int64_t now_ns = 0;
    std::vector<Dependency> tail;  // What its next activity follows.
  };

  Lane& LaneOf(const MpiCall& call) {
    const int32_t thread = has_threads_ ? call.thread % kMostLanes : 0;
    const auto [entry, is_new] = lanes_.try_emplace(thread);
    if (is_new) {
      entry->second = {static_cast<int16_t>(work_.graph.lanes.size()), work_.origin_ns};
      work_.graph.lanes.push_back(fmt::format("thread {}", thread));
    }
    return entry->second;
  }

  void Append(Lane& lane, Activity activity) {
    activity.lane = lane.number;
    lane.tail = {{AddActivity(work_.graph, activity, lane.tail)}};
  }

  void Advance(Lane& lane, int64_t to_ns, WorkKind kind, int32_t label) {
    if (to_ns <= lane.now_ns) return;
    Append(lane, {.kind = kind, .label = label, .duration_ns = to_ns - lane.now_ns});
    lane.now_ns = to_ns;
  }

  void AddCallsUpTo(size_t end) {
    while (activities_.size() < end) {
      const int32_t index = order_.calls[activities_.size()];
      const MpiCall& call = calls_[index];
      activities_.push_back(
          AddActivity(work_.graph,
                      {.kind = WorkKind::kCall,
                       .lane = kCallLane,
                       .duration_ns = call.completed_ns.value_or(call.start_ns) - call.start_ns},
                      std::array{Dependency{posted_after_[index]}}));
    }
  }

  void Await(Lane& lane, int32_t call, int32_t number) {
    AddCallsUpTo(order_.launch_ends[order_.places[call]]);
    Follow(lane, call, call, number);
    lane.now_ns = std::max(lane.now_ns, *calls_[call].completed_ns);
    // A buffered call holds its memory in a replay until something follows it. So the first wait
    // that outlasted its operation does.
    for (; !left_.empty() && left_.top().first <= lane.now_ns &&
           order_.places[left_.top().second] < std::ssize(activities_);
         left_.pop()) {
      Follow(lane, left_.top().second, call, number);
    }
  }

  void Follow(Lane& lane, int32_t call, int32_t waiter, int32_t number) {
    const int32_t place = order_.places[call];
    work_.awaited_with[place] = waiter;
    lane.tail.push_back({activities_[place]});
    const auto posted_later =
        std::ranges::upper_bound(latest_posts_, number) - latest_posts_.begin();
    work_.wait_after[place] =
        std::max(static_cast<int32_t>(posted_later), order_.launch_ends[place]) - place - 1;
  }

  [[nodiscard]] int64_t EndOfOperationNs(const MpiCall& call) const {
    const Member last = operations_[*call.operation].members.back();
    const MpiCall& other = processes_[last.process].calls[last.call];
    return std::max(*call.completed_ns, other.completed_ns.value_or(other.start_ns));
  }

  using Left = std::pair<int64_t, int32_t>;  // A call that ended early, after its operation's end.

  std::span<const Process> processes_;
  std::span<const MpiCall> calls_;
  std::span<const MpiOperation> operations_;
  const CallOrder& order_;
  const bool has_threads_;
  ProcessWork work_;
  std::map<int32_t, Lane> lanes_;
  std::vector<ActivityId> posted_after_;  // By call.
  std::vector<ActivityId> activities_;    // These two are by place in the order.
  std::vector<int32_t> latest_posts_;     // Of the calls up to there.
  std::priority_queue<Left, std::vector<Left>, std::greater<>> left_;
};

}  // namespace

ProcessWork WorkOf(std::span<const Process> processes, int32_t process,
                   std::span<const MpiOperation> operations, std::span<const Event> history,
                   const CallOrder& order, const Trimming& trimming) {
  const Process& own = processes[process];
  const auto is_kept = [&](const Event& event) { return own.calls[event.call].is_replayed; };
  const auto first_kept = std::ranges::find_if(history, is_kept);
  const int64_t origin_ns = trimming.start && first_kept != history.end()
                                ? own.calls[first_kept->call].start_ns
                                : own.opened_ns;
  while (trimming.end && !history.empty() && !is_kept(history.back())) {
    history = history.first(history.size() - 1);
  }
  WorkBuilder builder(processes, process, operations, order, origin_ns);
  for (int32_t number = 0; number < std::ssize(history); ++number)
    builder.Add(number, history[number]);
  return std::move(builder).Finish();
}

}  // namespace commreplay::mpi_recording
