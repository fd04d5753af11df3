#include "report/overview/scaling.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

struct Point {
  const Configuration* configuration = nullptr;
  const SummaryRun* run = nullptr;

  [[nodiscard]] const Result& result() const { return run->result(); }
};

using Lines = std::map<std::string, std::vector<Point>>;

Traits MeaningOf(const Result& result) {
  Traits traits = QuantityOf(result);
  traits.merge(SourceOf(result));
  std::set<std::string> ops;
  for (const OpSummary& op : result.collectives()) ops.emplace(op.op());
  traits["ops"] = Join(std::vector(ops.begin(), ops.end()), "+");
  return traits;
}

bool RepeatsARankCount(const std::vector<Point>& points) {
  std::set<int32_t> seen;
  return std::any_of(points.begin(), points.end(), [&](const Point& point) {
    return !seen.insert(point.result().world_size()).second;
  });
}

// Parts a line by the traits in which its points differ, which join the new lines' names.
void SplitLine(const std::string& name, const std::vector<Point>& points,
               Traits (*traits_of)(const Result&), Lines& lines) {
  std::vector<Traits> traits;
  for (const Point& point : points) traits.push_back(traits_of(point.result()));
  for (size_t index = 0; index < points.size(); ++index) {
    std::string longer = name;
    for (const Traits::value_type& trait : traits[index]) {
      const bool shared = std::all_of(traits.begin(), traits.end(), [&](const Traits& other) {
        return other.contains(trait.first) && other.at(trait.first) == trait.second;
      });
      if (!shared) longer += fmt::format(", {} {}", trait.first, trait.second);
    }
    lines[longer].push_back(points[index]);
  }
}

Lines LinesOf(const Summary& summary) {
  Lines named;
  for (const Configuration& configuration : summary.configurations()) {
    const SummaryRun& run = summary.runs(configuration.first_run());
    if (configuration.time_per_rank_us().min() <= 0) continue;
    named[NameOf(run.result())].push_back({&configuration, &run});
  }
  Lines by_meaning;
  for (const auto& [name, points] : named) SplitLine(name, points, MeaningOf, by_meaning);
  // Settings may follow the number of ranks, so they part a line only where it would fork.
  Lines lines;
  for (const auto& [name, points] : by_meaning) {
    if (RepeatsARankCount(points)) {
      SplitLine(name, points, SoftwareAndHardwareOf, lines);
    } else {
      lines[name] = points;
    }
  }
  return lines;
}

void SetLargestSize(const Point& point, results::ScalingPoint& scaled) {
  for (const results::CellSpread& cell : point.configuration->sizes()) {
    if (cell.op() != point.run->main_op() || !cell.has_busbw_gbps()) continue;
    if (cell.bytes() <= scaled.largest_bytes()) continue;
    scaled.set_largest_bytes(cell.bytes());
    scaled.set_busbw_gbps(cell.busbw_gbps().max());
  }
}

void WarnOfUnlikePoints(const std::string& name, const std::vector<Point>& points,
                        Summary& summary) {
  const bool same_sizes = std::all_of(points.begin(), points.end(), [&](const Point& point) {
    return point.configuration->sizes_size() == points.front().configuration->sizes_size();
  });
  if (RepeatsARankCount(points)) {
    summary.add_warnings(
        fmt::format("The line \"{}\" has several workloads or topologies at one number of ranks. "
                    "Label the runs "
                    "to part them.",
                    name));
  } else if (!same_sizes) {
    summary.add_warnings(fmt::format(
        "The points of the line \"{}\" differ in their number of sizes, and so may in work.",
        name));
  }
}

}  // namespace

void AddScaling(Summary& summary) {
  Lines lines = LinesOf(summary);
  bool whole_passes = true;
  std::set<int32_t> rank_counts;
  for (const auto& [name, points] : lines) {
    for (const Point& point : points) {
      rank_counts.insert(point.result().world_size());
      // A recording's pass is mostly the job's compute.
      whole_passes = whole_passes && point.configuration->total_time_us().min() > 0 &&
                     point.result().source() != Name(Source::kRecorded);
    }
  }
  if (rank_counts.size() < 2) return;

  const auto time_of = [&](const Point& point) -> const results::Spread& {
    return whole_passes ? point.configuration->total_time_us()
                        : point.configuration->time_per_rank_us();
  };
  for (auto& [name, points] : lines) {
    std::stable_sort(points.begin(), points.end(), [](const Point& a, const Point& b) {
      return a.result().world_size() < b.result().world_size();
    });
    WarnOfUnlikePoints(name, points, summary);
    for (const Point& point : points) {
      results::ScalingPoint& scaled = *summary.add_scaling();
      scaled.set_line(name);
      scaled.set_world_size(point.result().world_size());
      scaled.set_configuration(point.configuration->id());
      scaled.set_metric(whole_passes ? "total_time_us" : "time_per_rank_us");
      *scaled.mutable_time_us() = time_of(point);
      scaled.set_relative_time(time_of(point).min() / time_of(points.front()).min());
      SetLargestSize(point, scaled);
    }
  }
}

}  // namespace commreplay
