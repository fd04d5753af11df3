#include "report/step/timeline_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "report/step/charts.h"

namespace commreplay {
namespace {

using results::StepTimeline;

constexpr double kShortestLabelledShare = 0.04;

struct Look {
  TimeKind kind;
  const char* series;
  std::string_view lane;
};

// In the order of drawing. As in the breakdown, a transfer covers another call's waiting.
constexpr std::array<Look, kTimeKinds> kLooks = {{
    {TimeKind::kHost, "host", "host"},
    {TimeKind::kCompute, "compute", "compute"},
    {TimeKind::kCopy, "copies", "copies"},
    {TimeKind::kCommunication, "communication", "calls"},
    {TimeKind::kWaiting, "waiting for other ranks", "calls"},
    {TimeKind::kTransfer, "transfer", "calls"},
    {TimeKind::kLaunchLatency, "launch latency", ""},
}};

Interval TimeOf(const auto& stored) {
  return {stored.start_us(), stored.start_us() + stored.duration_us()};
}

bool Overlap(Interval a, Interval b) { return a.low < b.high && b.low < a.high; }

std::string RankName(int32_t rank) { return fmt::format("rank {}", rank); }

class Plotter {
 public:
  explicit Plotter(const StepTimeline& timeline)
      : plot_{.x = {"", Unit::kMicroseconds},
              .end = timeline.duration_us(),
              .axis_end = timeline.duration_us(),
              .lanes = {{.group = "critical path"}},
              .path_name = "critical path"} {
    std::map<int32_t, std::map<std::string_view, const StepTimeline::Lane*>> ranks;
    for (const StepTimeline::Lane& lane : timeline.lanes()) ranks[lane.rank()][lane.kind()] = &lane;
    for (const Look& look : kLooks) {
      const auto is_of_kind = [&](const auto& stored) { return stored.kind() == Name(look.kind); };
      if (std::ranges::any_of(timeline.lanes(), is_of_kind) ||
          std::ranges::any_of(timeline.critical_path(), is_of_kind)) {
        series_[Name(look.kind)] = plot_.series.size();
        plot_.series.emplace_back(look.series);
        plot_.hues.push_back(HueOf(look.kind));
      }
    }
    for (const auto& [rank, by_kind] : ranks) {
      for (const Look& look : kLooks) {
        const auto lane = by_kind.find(Name(look.kind));
        if (lane != by_kind.end()) AddLane(*lane->second, look.lane);
      }
    }
    const auto& path = timeline.critical_path();
    const bool changes_ranks = std::ranges::any_of(path, [&](const StepTimeline::Segment& segment) {
      return segment.rank() != path[0].rank();
    });
    for (const StepTimeline::Segment& segment : path) AddSegment(segment, changes_ranks);
  }

  TimelineChart Take() && { return std::move(plot_); }

 private:
  void AddLane(const StepTimeline::Lane& stored, std::string_view name) {
    const std::string group = RankName(stored.rank());
    if (plot_.lanes.back().group != group || plot_.lanes.back().name != name) {
      plot_.lanes.push_back({group, std::string(name)});
    }
    lanes_[{stored.rank(), stored.kind()}] = plot_.lanes.size() - 1;
    TimelineChart::Lane& lane = plot_.lanes.back();
    const size_t series = series_.at(stored.kind());
    const int spans =
        std::min({stored.start_us_size(), stored.duration_us_size(), stored.busy_us_size()});
    for (int index = 0; index < spans; ++index) {
      const double duration_us = stored.duration_us(index);
      if (duration_us <= 0) continue;
      const Interval time{stored.start_us(index), stored.start_us(index) + duration_us};
      lane.spans.push_back({time, series, stored.busy_us(index) / duration_us});
      // Stored times are rounded, so neighbours may seem to overlap a little.
      const double slack_us = duration_us / 100;
      std::erase_if(lane.labels, [&](const TimelineChart::Label& covered) {
        return Overlap(covered.time, {time.low + slack_us, time.high - slack_us});
      });
    }
    for (const StepTimeline::Label& label : stored.labels()) {
      lane.labels.push_back({TimeOf(label), series, label.text()});
    }
  }

  void AddSegment(const StepTimeline::Segment& segment, bool names_ranks) {
    const auto series = series_.find(segment.kind());
    if (series == series_.end()) return;
    const Interval time = TimeOf(segment);
    TimelineChart::Lane& summary = plot_.lanes.front();
    summary.spans.push_back({time, series->second});
    if (segment.duration_us() > kShortestLabelledShare * plot_.end) {
      summary.labels.push_back(
          {time, series->second,
           names_ranks ? RankName(segment.rank()) : plot_.series[series->second]});
    }
    std::optional<size_t> lane;
    if (const auto own = lanes_.find({segment.rank(), segment.kind()}); own != lanes_.end()) {
      lane = own->second;
    } else if (segment.kind() == Name(TimeKind::kLaunchLatency) && !plot_.path.empty()) {
      lane = plot_.path.back().lane;
    }
    plot_.path.push_back({time, lane});
  }

  TimelineChart plot_;
  std::map<std::string_view, size_t> series_;                     // By kind.
  std::map<std::pair<int32_t, std::string_view>, size_t> lanes_;  // By rank and kind.
};

}  // namespace

TimelineChart PlotOf(const results::StepTimeline& timeline) { return Plotter(timeline).Take(); }

}  // namespace commreplay
