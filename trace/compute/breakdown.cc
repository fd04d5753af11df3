#include "trace/compute/breakdown.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace commreplay {
namespace {

ActivityTime SpanOf(const WorkGraph& graph, std::span<const ActivityTime> times) {
  std::optional<ActivityTime> span;
  for (size_t id = 0; id < times.size(); ++id) {
    if (RunsBesideGpu(graph, graph.activities[id].kind)) continue;
    if (!span) span = times[id];
    span->start_ns = std::min(span->start_ns, times[id].start_ns);
    span->end_ns = std::max(span->end_ns, times[id].end_ns);
  }
  return span.value_or(ActivityTime());
}

}  // namespace

Occupancy::Occupancy(const WorkGraph& graph, std::span<const ActivityTime> times,
                     std::span<const Maybe<int64_t>> waits_ns)
    : span_(SpanOf(graph, times)) {
  std::vector<ActivityTime> computing;
  std::vector<ActivityTime> communicating;
  std::vector<ActivityTime> transferring;
  std::vector<ActivityTime> waiting;
  std::vector<ActivityTime> copying;
  size_t call = 0;
  for (size_t id = 0; id < times.size(); ++id) {
    const WorkKind kind = graph.activities[id].kind;
    const ActivityTime time = times[id];
    if (kind == WorkKind::kCompute) computing.push_back(time);
    if (kind == WorkKind::kCopy) copying.push_back(time);
    if (IsCommunication(kind)) communicating.push_back(time);
    if (kind != WorkKind::kCall || waits_ns.empty()) continue;
    if (const Maybe<int64_t> wait_ns = waits_ns[call++]) {
      const int64_t met_ns = std::min(time.start_ns + *wait_ns, time.end_ns);
      waiting.push_back({time.start_ns, met_ns});
      transferring.push_back({met_ns, time.end_ns});
    }
  }
  comm_ = Intervals(std::move(communicating));
  compute_ = Intervals(std::move(computing));
  with_transfer_ = compute_.UnitedWith(Intervals(std::move(transferring)));
  with_waiting_ = with_transfer_.UnitedWith(Intervals(std::move(waiting)));
  with_comm_ = compute_.UnitedWith(comm_);
  with_copies_ = with_comm_.UnitedWith(Intervals(std::move(copying)));
}

Breakdown Occupancy::Within(ActivityTime window) const {
  const int64_t span_ns = window.end_ns - window.start_ns;
  const int64_t compute_ns = compute_.WithinNs(window);
  const int64_t with_transfer_ns = with_transfer_.WithinNs(window);
  const int64_t with_comm_ns = with_comm_.WithinNs(window);
  const int64_t with_copies_ns = with_copies_.WithinNs(window);
  return {.span_ns = span_ns,
          .compute_ns = compute_ns,
          .comm_ns = comm_.WithinNs(window),
          .exposed_ns = with_comm_ns - compute_ns,
          .memory_ns = with_copies_ns - with_comm_ns,
          .idle_ns = span_ns - with_copies_ns,
          .exposed_transfer_ns = with_transfer_ns - compute_ns,
          .exposed_waiting_ns = with_waiting_.WithinNs(window) - with_transfer_ns};
}

Breakdown BreakdownOf(const WorkGraph& graph, std::span<const ActivityTime> times) {
  const Occupancy occupancy(graph, times);
  return occupancy.Within(occupancy.span());
}

}  // namespace commreplay
