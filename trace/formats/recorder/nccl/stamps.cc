#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/formats/recorder/nccl/gpu.h"

namespace commreplay {
namespace {

constexpr double kLeastSpanForDriftNs = 10e9;  // Any less, and the readings' delays outweigh it.
constexpr double kLeastSpanForTicksNs = 1e9;
constexpr double kLargestDrift = 1e-3;

struct Point {
  double stamp = 0;  // Both from the first reading.
  double seen_ns = 0;
};

// The host sees every stamp late, so the true line lies below all points. Of such lines, the
// nearest to them is the edge of their lower hull that passes under their mean.
double SlopeBelow(std::span<const Point> points) {
  const auto slope = [](Point from, Point to) {
    return (to.seen_ns - from.seen_ns) / (to.stamp - from.stamp);
  };
  std::vector<Point> hull;
  double mean = 0;
  for (const Point point : points) {
    mean += point.stamp / static_cast<double>(points.size());
    if (!hull.empty() && point.stamp == hull.back().stamp) continue;
    while (hull.size() > 1 && slope(hull.end()[-2], hull.back()) >= slope(hull.back(), point)) {
      hull.pop_back();
    }
    hull.push_back(point);
  }
  if (hull.size() < 2) return 0;
  const auto end =
      std::ranges::lower_bound(hull.begin() + 1, hull.end() - 1, mean, {}, &Point::stamp);
  return slope(end[-1], end[0]);
}

// A GPU's timer has an origin of its own, and drifts from the host's clock.
class GpuClock {
 public:
  static std::optional<GpuClock> Fit(std::vector<ClockReading> readings, bool stamps_are_ticks) {
    if (readings.empty()) return std::nullopt;
    std::ranges::sort(readings, {},
                      [](ClockReading at) { return std::pair(at.stamp, at.seen_ns); });
    GpuClock clock;
    clock.first_ = readings.front();
    std::vector<Point> points;
    for (const ClockReading& reading : readings) {
      points.push_back({clock.SinceFirst(reading.stamp),
                        static_cast<double>(reading.seen_ns - clock.first_.seen_ns)});
    }
    const double slope = SlopeBelow(points);
    const double span_ns = points.back().seen_ns;
    if (stamps_are_ticks && (span_ns < kLeastSpanForTicksNs || slope <= 0)) return std::nullopt;
    if (stamps_are_ticks ||
        (span_ns >= kLeastSpanForDriftNs && std::abs(slope - 1) <= kLargestDrift)) {
      clock.ns_per_stamp_ = slope;
    }
    for (const Point point : points) {
      clock.lead_ns_ = std::min(clock.lead_ns_, point.seen_ns - clock.ns_per_stamp_ * point.stamp);
    }
    return clock;
  }

  [[nodiscard]] Maybe<int64_t> HostNs(uint64_t stamp) const {
    const double since_ns = lead_ns_ + ns_per_stamp_ * SinceFirst(stamp);
    if (stamp == 0 || !std::isfinite(since_ns) || std::abs(since_ns) > kMaxDurationNs / 2.0)
      return {};
    return first_.seen_ns + std::llround(since_ns);
  }

 private:
  [[nodiscard]] double SinceFirst(uint64_t stamp) const {
    return static_cast<double>(static_cast<int64_t>(stamp - first_.stamp));
  }

  ClockReading first_;
  double ns_per_stamp_ = 1;
  double lead_ns_ = 0;
};

// The GPU leaves its stamps in 64 slots, and a thread of NCCL's that falls behind takes those of a
// later call. A communicator's launches run in turn, so such a call seems to end after later ones.
int64_t DropOverwrittenTimes(std::span<PluginCall> calls) {
  std::map<std::pair<bool, int32_t>, uint64_t> earliest_later_end;
  const auto line_of = [](const PluginCall& own) {
    return std::pair(own.is_replay, own.call.group_slot);
  };
  int64_t dropped = 0;
  const std::vector<std::span<PluginCall>> launches = SplitIntoLaunches(calls);
  for (auto launch = launches.rbegin(); launch != launches.rend(); ++launch) {
    for (PluginCall& own : *launch) {
      if (own.end_stamp == 0) continue;
      const auto later = earliest_later_end.find(line_of(own));
      if (own.start_stamp > own.end_stamp ||
          (later != earliest_later_end.end() && own.end_stamp > later->second)) {
        own.time = {};
        ++dropped;
      }
    }
    for (const PluginCall& own : *launch) {
      if (own.end_stamp == 0) continue;
      uint64_t& end = earliest_later_end.try_emplace(line_of(own), own.end_stamp).first->second;
      end = std::min(end, own.end_stamp);
    }
  }
  return dropped;
}

}  // namespace

void TimeByStamps(std::span<PluginCall> calls, std::vector<ClockReading> readings,
                  bool stamps_are_ticks, Notes& notes) {
  const std::optional<GpuClock> clock = GpuClock::Fit(std::move(readings), stamps_are_ticks);
  if (!clock) return;
  for (PluginCall& own : calls) {
    own.time.start_ns = clock->HostNs(own.start_stamp);
    const Maybe<int64_t> end_ns = clock->HostNs(own.end_stamp);
    if (own.time.start_ns && end_ns) own.time.duration_ns = *end_ns - *own.time.start_ns;
  }
  notes.Add(NoteId::kGpuStampsOverwritten,
            "Calls are untimed whose stamps the GPU overwrote before NCCL had read them.",
            DropOverwrittenTimes(calls));
}

}  // namespace commreplay
