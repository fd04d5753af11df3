#include "report/step/bound.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr size_t kMostLabels = 20;

// Slow ranks bound a job from this share of its path. They need not be the largest part, since all
// of their time is a loss.
constexpr double kBindingStraggling = 0.2;

// A host that spins until a kernel ends looks busy, and so lies on the path. But no host holds back
// a GPU that works for this share of the time.
constexpr double kBusyGpu = 0.9;

using Parts = google::protobuf::RepeatedPtrField<results::CriticalPath::Part>;
using TimeByName = std::map<std::string_view, int64_t>;

void StoreLongest(const TimeByName& times_ns, size_t most, Parts& parts) {
  std::vector<std::pair<std::string_view, int64_t>> ranked(times_ns.begin(), times_ns.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& part) { return part.second; });
  ranked.resize(std::min(most, ranked.size()));
  for (const auto& [name, time_ns] : ranked) {
    results::CriticalPath::Part& part = *parts.Add();
    part.set_name(Printable(name));
    part.set_time_us(Microseconds(time_ns));
  }
}

// By rank index: the path's time in work that the rank's peers do faster.
std::map<int32_t, int64_t> StragglingOn(std::span<const PathSegment> path,
                                        PeerComparison& comparison) {
  std::map<int32_t, ChoresByStep> on_path;
  for (const PathSegment& segment : path) {
    if (segment.slice.kind == TimeKind::kLaunchLatency) continue;
    if (const auto place = comparison.StepAndChoreOf(segment.rank_index, *segment.activity)) {
      on_path[segment.rank_index][place->first][static_cast<size_t>(place->second)] +=
          segment.slice.duration_ns();
    }
  }
  std::map<int32_t, int64_t> straggling_ns;
  for (auto& [rank_index, by_step] : on_path) {
    const std::vector<int32_t> peers = comparison.PeersOf(rank_index, PeerComparison::Stages::kOwn);
    for (const auto& [step, excess] : comparison.ExcessOf(rank_index, peers)) {
      for (size_t chore = 0; chore < kChores; ++chore) {
        const int64_t time_ns = std::min(excess[chore], by_step[step][chore]);
        if (time_ns > 0) straggling_ns[rank_index] += time_ns;
      }
    }
  }
  return straggling_ns;
}

const char* BoundBy(TimeByName by_kind, int64_t straggling_ns, int64_t total_ns,
                    const results::Breakdown& breakdown) {
  const auto of = [&](TimeKind kind) { return by_kind[Name(kind)]; };
  using enum TimeKind;
  if (static_cast<double>(straggling_ns + of(kWaiting)) >=
      kBindingStraggling * static_cast<double>(total_ns)) {
    return "straggler";
  }
  const int64_t compute_ns = of(kCompute) + of(kCopy);
  const int64_t host_ns = of(kHost) + of(kLaunchLatency);
  if (of(kTransfer) + of(kCommunication) > std::max(compute_ns, host_ns)) {
    return of(kTransfer) >= of(kCommunication) ? "network" : "communication";
  }
  const bool gpu_is_busy =
      breakdown.compute_us() + breakdown.memory_us() > kBusyGpu * breakdown.span_us();
  if (host_ns <= compute_ns || gpu_is_busy) return "compute";
  // Gaps within a CUDA graph, say, are no fault of the host's.
  return of(kLaunchLatency) > of(kHost) ? "launch" : "host";
}

}  // namespace

results::CriticalPath SummarisePath(const PlayedPass& played, std::span<const PathSegment> path,
                                    const results::Breakdown& breakdown,
                                    PeerComparison& comparison) {
  TimeByName by_kind;
  TimeByName by_op;
  TimeByName by_label;
  int64_t total_ns = 0;
  for (const PathSegment& segment : path) {
    const int64_t time_ns = segment.slice.duration_ns();
    total_ns += time_ns;
    by_kind[Name(segment.slice.kind)] += time_ns;
    if (segment.call != nullptr) {
      by_op[Name(segment.call->op)] += time_ns;
    } else if (segment.slice.kind != TimeKind::kLaunchLatency && segment.activity->label != 0) {
      by_label[played.GraphOf(segment.rank_index).labels[segment.activity->label]] += time_ns;
    }
  }
  results::CriticalPath summary;
  summary.set_total_us(Microseconds(total_ns));
  StoreLongest(by_kind, by_kind.size(), *summary.mutable_by_kind());
  StoreLongest(by_op, by_op.size(), *summary.mutable_by_op());
  StoreLongest(by_label, kMostLabels, *summary.mutable_by_label());

  int64_t straggling_ns = 0;
  int64_t worst_ns = 0;
  for (const auto& [rank_index, time_ns] : StragglingOn(path, comparison)) {
    straggling_ns += time_ns;
    summary.set_straggler_us(Microseconds(straggling_ns));
    if (time_ns > worst_ns) summary.set_straggler_rank(played.trace().ranks[rank_index].rank);
    worst_ns = std::max(worst_ns, time_ns);
  }
  summary.set_bound_by(BoundBy(std::move(by_kind), straggling_ns, total_ns, breakdown));
  return summary;
}

}  // namespace commreplay
