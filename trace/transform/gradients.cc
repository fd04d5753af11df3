#include "trace/transform/gradients.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace commreplay {
namespace {

// A backward pass computes about twice as much as the forward pass before it.
constexpr double kForwardShare = 1.0 / 3;

// What an activity last waited for, other than a call: on its own lane or else the device, if any.
ActivityId WorkBefore(const WorkGraph& graph, ActivityId id) {
  std::tuple<bool, bool, ActivityId> best = {false, false, kStartOfWork};
  for (const Dependency& dependency : DependenciesOf(graph, id)) {
    if (dependency.on == kStartOfWork) continue;
    const Activity& before = graph.activities[dependency.on];
    if (before.kind == WorkKind::kCall) continue;
    best = std::max(best, {before.lane == graph.activities[id].lane, before.kind != WorkKind::kHost,
                           dependency.on});
  }
  return std::get<ActivityId>(best);
}

// The last gradients before the last bucket: with accumulation, earlier ones are not sent.
BucketedGradients LastGradients(const WorkGraph& graph, const Bucket& last, int compression) {
  const Maybe<int32_t> step = graph.activities[last.call].step;
  BucketedGradients found{.compression = compression};
  int64_t left_bytes = last.end_bytes * compression;
  for (auto one = graph.gradients.rbegin(); one != graph.gradients.rend() && left_bytes > 0;
       ++one) {
    if (one->after > last.call || graph.activities[one->after].step != step) continue;
    found.ends_bytes.push_back(left_bytes / compression);
    found.after.push_back(one->after);
    left_bytes -= one->bytes;
  }
  if (left_bytes != 0) return {};
  std::ranges::reverse(found.ends_bytes);
  std::ranges::reverse(found.after);
  return found;
}

bool Fill(const BucketedGradients& gradients, std::span<const Bucket> buckets) {
  size_t next = 0;
  for (const Bucket& bucket : buckets) {
    const size_t first = next;
    while (next < gradients.after.size() && gradients.ends_bytes[next] <= bucket.end_bytes) {
      if (gradients.after[next++] >= bucket.call) return false;
    }
    if (next == first || gradients.ends_bytes[next - 1] != bucket.end_bytes) return false;
  }
  return true;
}

// The work of its step that leads up to a call, on a clock that counts nothing else.
class Lead {
 public:
  Lead(const WorkGraph& graph, ActivityId call) {
    for (ActivityId id = WorkBefore(graph, call);
         id != kStartOfWork && graph.activities[id].step == graph.activities[call].step;
         id = WorkBefore(graph, id)) {
      ids_.push_back(id);
    }
    std::ranges::reverse(ids_);
    double now_ns = 0;
    for (const ActivityId id : ids_) {
      ends_ns_.push_back(now_ns += static_cast<double>(graph.activities[id].duration_ns));
    }
  }

  // When all of it up to this activity has ended.
  [[nodiscard]] double TimeNs(ActivityId id) const {
    const auto ended = std::ranges::upper_bound(ids_, id) - ids_.begin();
    return ended == 0 ? 0 : ends_ns_[ended - 1];
  }

  // A moment no later than the end of `latest`.
  [[nodiscard]] Dependency At(double time_ns, ActivityId latest) const {
    const auto index = std::ranges::lower_bound(ends_ns_, time_ns) - ends_ns_.begin();
    if (index == std::ssize(ids_) || ids_[index] > latest) return {latest};
    return {ids_[index], std::llround(time_ns - ends_ns_[index])};
  }

 private:
  std::vector<ActivityId> ids_;
  std::vector<double> ends_ns_;
};

std::vector<Dependency> Interpolate(const WorkGraph& graph, std::span<const Bucket> buckets,
                                    std::span<const int64_t> ends_bytes) {
  const Lead lead(graph, buckets.back().call);
  const auto full_ns = [&](const Bucket& bucket) {
    return lead.TimeNs(WorkBefore(graph, bucket.call));
  };
  // The first bucket filled as fast as the others did.
  const Bucket& first = buckets.front();
  const auto later_bytes = static_cast<double>(buckets.back().end_bytes - first.end_bytes);
  const double begin_ns =
      later_bytes == 0
          ? kForwardShare * full_ns(first)
          : std::max(0.0, full_ns(first) - (full_ns(buckets.back()) - full_ns(first)) *
                                               static_cast<double>(first.end_bytes) / later_bytes);
  std::vector<Dependency> ready;
  for (const int64_t end_bytes : ends_bytes) {
    const auto bucket = std::ranges::lower_bound(buckets, end_bytes, {}, &Bucket::end_bytes);
    const bool is_first = bucket == buckets.begin();
    const int64_t from_bytes = is_first ? 0 : bucket[-1].end_bytes;
    const double share = static_cast<double>(end_bytes - from_bytes) /
                         static_cast<double>(bucket->end_bytes - from_bytes);
    const double from_ns = is_first ? begin_ns : full_ns(bucket[-1]);
    ready.push_back(
        lead.At(std::lerp(from_ns, full_ns(*bucket), share), WorkBefore(graph, bucket->call)));
  }
  return ready;
}

}  // namespace

BucketedGradients GradientsIn(const WorkGraph& graph, std::span<const Bucket> buckets,
                              Dtype dtype) {
  const int most = std::max(1, ElementBytes(Dtype::kFloat32) / ElementBytes(dtype));
  for (int compression = 1; compression <= most; compression *= 2) {
    BucketedGradients gradients = LastGradients(graph, buckets.back(), compression);
    if (Fill(gradients, buckets)) return gradients;
  }
  return {};
}

std::vector<Dependency> WhenReady(const WorkGraph& graph, std::span<const Bucket> buckets,
                                  Dtype dtype, std::span<const int64_t> ends_bytes) {
  if (ends_bytes.empty()) return {};
  const BucketedGradients gradients = GradientsIn(graph, buckets, dtype);
  if (gradients.after.empty()) return Interpolate(graph, buckets, ends_bytes);
  std::vector<Dependency> ready;
  for (const int64_t end_bytes : ends_bytes) {
    const auto last = std::ranges::lower_bound(gradients.ends_bytes, end_bytes);
    ready.push_back({gradients.after[last - gradients.ends_bytes.begin()]});
  }
  return ready;
}

}  // namespace commreplay
