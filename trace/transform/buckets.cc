#include "trace/transform/buckets.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/launch.h"
#include "trace/transform/dependents.h"
#include "trace/transform/gradients.h"
#include "trace/transform/recut.h"

namespace commreplay {
namespace {

constexpr int64_t kLeastGradientBytes = 4096;  // Less is a loss or a norm.
constexpr double kLoneBucketShare = 0.9;
constexpr int64_t kMaxInterpolatedBuckets = 10'000;  // Out of one.

using Series = std::vector<int32_t>;  // Of a rank's calls.

std::vector<Bucket> BucketsOf(const Series& series, std::span<const Call> calls,
                              std::span<const ActivityId> activities) {
  std::vector<Bucket> buckets;
  int64_t bytes = 0;
  for (const int32_t call : series) {
    buckets.push_back({activities[call], bytes += *Bytes(calls[call])});
  }
  return buckets;
}

// By call. One among the kernels of a stream blocks, even if only another call follows it there.
std::vector<int32_t> AwaitedBefore(const WorkGraph& graph, std::span<const ActivityId> activities) {
  std::vector<bool> computes(graph.lanes.size());
  for (const Activity& activity : graph.activities) {
    if (activity.kind == WorkKind::kCompute && activity.duration_ns > 0)
      computes[activity.lane] = true;
  }
  std::vector<int32_t> before;
  for (const Maybe<int32_t> call : FirstCallsAwaiting(graph)) {
    const bool blocks = computes[graph.activities[activities[before.size()]].lane];
    before.push_back(
        call.value_or(static_cast<int32_t>(blocks ? before.size() + 1 : activities.size())));
  }
  return before;
}

class BucketFinder {
 public:
  BucketFinder(const Trace& trace, const RankTrace& rank)
      : calls_(CallsOf(trace, rank)),
        graph_(trace.work[*rank.work]),
        activities_(CallActivities(graph_)),
        awaited_before_(AwaitedBefore(graph_, activities_)) {
    const auto end = static_cast<int32_t>(calls_.size());
    // A timeline knows better than the calls, whose waits may be guessed from when they ended.
    const bool shows_waits = HasTimeline(graph_.source);
    for (const Launch& launch : Launches(trace.programs[rank.program])) {
      const Call& call = calls_[launch.first_call];
      const GroupRole role = GroupOf(trace, rank, call).role;
      if (call.op != Op::kAllReduce || launch.call_count() > 1 || !IsFloatingPoint(call.dtype) ||
          Bytes(call).value_or(0) == 0 || BypassesNccl(call.library) ||
          (role != GroupRole::kUnknown && role != GroupRole::kData) ||
          (!call.wait_after && !shows_waits)) {
        continue;
      }
      if (!shows_waits) {
        awaited_before_[launch.first_call] = launch.end_call + std::min(*call.wait_after, end);
      }
      candidates_[{call.group_slot, call.step.value_or(-1), call.dtype}].push_back(
          launch.first_call);
      step_bytes_[{call.group_slot, call.step.value_or(-1)}] += *Bytes(call);
    }
  }

  [[nodiscard]] std::vector<Series> Find() const {
    std::vector<Series> found;
    for (const auto& [key, candidates] : candidates_) {
      for (size_t next = 0; next < candidates.size();) {
        Series series = TakeSeries(candidates, next);
        if (HoldsGradients(series)) found.push_back(std::move(series));
      }
    }
    return found;
  }

 private:
  [[nodiscard]] bool Blocks(int32_t call) const { return awaited_before_[call] <= call + 1; }

  // The last bucket is waited for at once. So are other calls among them, such as SyncBatchNorm's.
  Series TakeSeries(const Series& candidates, size_t& next) const {
    Series series = {candidates[next++]};
    int32_t end = awaited_before_[series.front()];
    for (; next < candidates.size() && candidates[next] < end; ++next) {
      if (Blocks(candidates[next])) continue;
      series.push_back(candidates[next]);
      end = std::min(end, awaited_before_[series.back()]);
    }
    if (series.back() != candidates[next - 1]) series.push_back(candidates[next - 1]);
    // A loss may follow on the same stream with no work to show the wait.
    while (series.size() > 1 && *Bytes(calls_[series.back()]) < kLeastGradientBytes &&
           GradientsIn(graph_, BucketsOf(series, calls_, activities_), calls_[series[0]].dtype)
               .after.empty()) {
      series.pop_back();
    }
    return series;
  }

  [[nodiscard]] bool HoldsGradients(const Series& series) const {
    int64_t bytes = 0;
    for (const int32_t call : series) bytes += *Bytes(calls_[call]);
    const Call& first = calls_[series.front()];
    const auto step_bytes =
        static_cast<double>(step_bytes_.at({first.group_slot, first.step.value_or(-1)}));
    return bytes >= kLeastGradientBytes &&
           (series.size() > 1 || static_cast<double>(bytes) >= kLoneBucketShare * step_bytes);
  }

  std::span<const Call> calls_;
  const WorkGraph& graph_;
  std::vector<ActivityId> activities_;                                // By call.
  std::vector<int32_t> awaited_before_;                               // By call.
  std::map<std::tuple<int32_t, int32_t, Dtype>, Series> candidates_;  // By slot, step and type.
  std::map<std::pair<int32_t, int32_t>, int64_t> step_bytes_;         // By slot and step.
};

// Where gradients may have ended, if none is known: a bucket holds as many as fill the new size.
std::vector<int64_t> EvenEndsBytes(std::span<const Bucket> buckets, int64_t cap_bytes,
                                   Dtype dtype) {
  std::vector<int64_t> ends_bytes;
  int64_t from_bytes = 0;
  for (const Bucket& bucket : buckets) {
    const int64_t elements = (bucket.end_bytes - from_bytes) / ElementBytes(dtype);
    const int64_t cap_elements = (cap_bytes + ElementBytes(dtype) - 1) / ElementBytes(dtype);
    const int64_t parts = std::max<int64_t>(1, elements / cap_elements);
    if (parts > kMaxInterpolatedBuckets) {
      throw Error(
          "--bucket-mb would cut a bucket into {} parts; give a larger size, or profile with "
          "record_shapes=True, which shows the gradients",
          FormatCount(parts));
    }
    for (int64_t part = 1; part <= parts; ++part) {
      ends_bytes.push_back(from_bytes + elements * part / parts * ElementBytes(dtype));
    }
    from_bytes = bucket.end_bytes;
  }
  return ends_bytes;
}

// DDP adds gradients to a bucket until it has reached the cap. The first bucket is smaller only
// where bucket_cap_mb is not given.
std::vector<int64_t> BucketEndsBytes(std::span<const int64_t> gradient_ends_bytes,
                                     int64_t cap_bytes) {
  std::vector<int64_t> ends_bytes;
  for (const int64_t end_bytes : gradient_ends_bytes) {
    const int64_t bytes = end_bytes - (ends_bytes.empty() ? 0 : ends_bytes.back());
    if (bytes > 0 && (bytes >= cap_bytes || end_bytes == gradient_ends_bytes.back())) {
      ends_bytes.push_back(end_bytes);
    }
  }
  return ends_bytes;
}

CallRef LeaderOf(const Schedule& schedule, OperationId id) {
  return MembersOf(schedule, schedule.operations[id]).front();
}

}  // namespace

// As in DDP, the group's first member decides for all.
std::vector<std::vector<OperationId>> FindBuckets(const Schedule& schedule) {
  std::map<std::pair<int32_t, int32_t>, std::vector<Series>> by_program_and_graph;
  std::vector<std::vector<OperationId>> found;
  for (const RankTrace& rank : schedule.trace.ranks) {
    const auto [entry, is_new] = by_program_and_graph.try_emplace({rank.program, *rank.work});
    if (is_new) entry->second = BucketFinder(schedule.trace, rank).Find();
    const std::vector<OperationId>& operation_of = schedule.operation_of[rank.rank];
    for (const Series& series : entry->second) {
      if (LeaderOf(schedule, operation_of[series.front()]).rank_index != rank.rank) continue;
      std::vector<OperationId>& operations = found.emplace_back();
      for (const int32_t call : series) operations.push_back(operation_of[call]);
    }
  }
  return found;
}

Trace Rebucket(Schedule schedule, double bucket_mb) {
  const std::vector<std::vector<OperationId>> passes = FindBuckets(schedule);
  if (passes.empty()) {
    throw Error(
        "--bucket-mb finds no buckets: no all_reduce calls of known size and type that are waited "
        "for together; record a DistributedDataParallel job with PyTorch's profiler and "
        "record_shapes=True");
  }
  Trace& trace = schedule.trace;
  std::map<int32_t, std::vector<ActivityId>> activities;  // By graph.
  std::vector<Recut> recuts;
  for (const std::vector<OperationId>& operations : passes) {
    const CallRef leader = LeaderOf(schedule, operations.front());
    const int32_t work = *trace.ranks[leader.rank_index].work;
    if (!activities.contains(work)) activities[work] = CallActivities(trace.work[work]);
    Series series;
    for (const OperationId id : operations) series.push_back(LeaderOf(schedule, id).call);
    const std::vector<Bucket> buckets =
        BucketsOf(series, CallsOf(trace, trace.ranks[leader.rank_index]), activities[work]);
    const Dtype dtype = CallAt(trace, leader).dtype;
    BucketedGradients gradients = GradientsIn(trace.work[work], buckets, dtype);
    const int64_t cap_bytes =
        std::max<int64_t>(1, static_cast<int64_t>(bucket_mb * (1 << 20)) / gradients.compression);
    if (gradients.after.empty()) gradients.ends_bytes = EvenEndsBytes(buckets, cap_bytes, dtype);
    Recut recut{operations, BucketEndsBytes(gradients.ends_bytes, cap_bytes)};
    if (std::ranges::equal(recut.ends_bytes, buckets, {}, {}, &Bucket::end_bytes)) continue;
    if (gradients.after.empty() && gradients.ends_bytes.size() > buckets.size()) {
      trace.notes.Add(NoteId::kGradientsInterpolated,
                      "The trace does not show the gradients in these backward passes' buckets, so "
                      "they are taken to be small and to come evenly. PyTorch's profiler shows "
                      "them with record_shapes=True.");
    }
    trace.notes.Add(NoteId::kRebucketed,
                    fmt::format("With bucket_cap_mb={}, a backward pass has {} in place of {}.",
                                bucket_mb, Plural(std::ssize(recut.ends_bytes), "bucket"),
                                FormatCount(std::ssize(buckets))));
    recuts.push_back(std::move(recut));
  }
  if (recuts.empty()) {
    trace.notes.Add(NoteId::kNothingToChange, "--bucket-mb gives the buckets that the job has.");
  }
  return RecutOperations(std::move(schedule), recuts);
}

}  // namespace commreplay
