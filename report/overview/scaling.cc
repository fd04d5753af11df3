#include "report/overview/scaling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

using results::CellSpread;

struct Point {
  const Configuration* configuration = nullptr;
  const OverviewRun* run = nullptr;

  [[nodiscard]] const Result& result() const { return run->result(); }
};

using Lines = std::map<std::string, std::vector<Point>>;

Traits MeaningOf(const Result& result) {
  Traits traits = QuantityOf(result);
  traits.merge(SourceOf(result));
  traits.merge(PlacementOf(result));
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

// Splits a line by the traits in which its points differ, which join the new lines' names.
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

Lines LinesOf(const Overview& overview) {
  Lines named;
  for (const Configuration& configuration : overview.configurations()) {
    const OverviewRun& run = overview.runs(configuration.first_run());
    if (configuration.time_per_rank_us().min() <= 0 && configuration.total_time_us().min() <= 0)
      continue;
    named[NameOf(run.result())].push_back({&configuration, &run});
  }
  Lines by_meaning;
  for (const auto& [name, points] : named) SplitLine(name, points, MeaningOf, by_meaning);
  // Settings may follow the number of ranks, so they split a line only where it would fork.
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

// Sizes are padded to whole elements for each rank, so one size differs a little between points.
bool IsSameSize(double bytes, double other_bytes) {
  constexpr double kTolerance = 0.01;
  return std::abs(bytes - other_bytes) <= kTolerance * other_bytes;
}

// The point's cell of the same op and size as `like`, on its largest group. Null if it has none.
const CellSpread* FindCell(const Point& point, const CellSpread& like) {
  const auto fit = [&](const CellSpread& cell) {
    return std::tuple(cell.group_size(), -std::abs(cell.bytes() - like.bytes()));
  };
  const CellSpread* found = nullptr;
  for (const CellSpread& cell : point.configuration->sizes()) {
    if (cell.op() != like.op() || !IsSameSize(cell.bytes(), like.bytes())) continue;
    if (cell.busbw_gbps().max() > 0 && (found == nullptr || fit(cell) > fit(*found))) found = &cell;
  }
  return found;
}

// The op and size that a line follows: what most of its points have, then the op that takes most
// time, then the largest size. Null if no cell has a bandwidth.
const CellSpread* CellToFollow(const std::vector<Point>& points) {
  std::map<std::string, double> time_share_by_op;
  for (const Point& point : points) {
    for (const OpSummary& op : point.result().collectives()) {
      time_share_by_op[std::string(op.op())] += op.time_share();
    }
  }
  const CellSpread* best = nullptr;
  std::tuple<int64_t, double, double> best_rank;
  for (const Point& point : points) {
    for (const CellSpread& cell : point.configuration->sizes()) {
      if (cell.busbw_gbps().max() <= 0) continue;
      const double time_share = time_share_by_op[std::string(cell.op())];
      // Spares the search where not even a cell that every point has would win.
      if (std::tuple(std::ssize(points), time_share, cell.bytes()) <= best_rank) continue;
      const int64_t points_with_it = std::ranges::count_if(
          points, [&](const Point& other) { return FindCell(other, cell) != nullptr; });
      if (const std::tuple rank(points_with_it, time_share, cell.bytes()); rank > best_rank) {
        best = &cell;
        best_rank = rank;
      }
    }
  }
  return best;
}

bool HasSize(const Point& point, const CellKey& key) {
  return std::ranges::any_of(point.configuration->sizes(), [&](const CellSpread& cell) {
    return cell.op() == key.op && IsSameSize(cell.bytes(), key.bytes.value_or(0));
  });
}

// A benchmark's time per rank is the sum over its sizes, so a longer sweep would look slower. This
// sums only the sizes that every point has.
results::Spread TimeInSharedSizes(const Point& point, const std::vector<Point>& points,
                                  const Overview& overview) {
  std::vector<double> times_us;
  for (const OverviewRun& run : overview.runs()) {
    if (run.configuration() != point.configuration->id() || run.dropped()) continue;
    double& time_us = times_us.emplace_back();
    for (const auto& entry : CellsOf(run.result())) {
      const auto has_size = [&](const Point& other) { return HasSize(other, entry.first); };
      if (std::ranges::all_of(points, has_size)) time_us += entry.second->time_per_rank_us();
    }
  }
  return SpreadOf(times_us);
}

results::Spread TimeOf(const Point& point, const std::vector<Point>& points, bool whole_passes,
                       const Overview& overview) {
  if (whole_passes) return point.configuration->total_time_us();
  // Only a run of a trace has a fingerprint. Its sizes may follow the number of ranks.
  if (!point.result().fingerprint().empty()) return point.configuration->time_per_rank_us();
  return TimeInSharedSizes(point, points, overview);
}

void WarnOfUnlikePoints(const std::string& name, const std::vector<Point>& points,
                        Overview& overview) {
  const bool same_sizes = std::all_of(points.begin(), points.end(), [&](const Point& point) {
    return point.configuration->sizes_size() == points.front().configuration->sizes_size();
  });
  if (RepeatsARankCount(points)) {
    overview.add_warnings(
        fmt::format("The line \"{}\" has several workloads or topologies at one number of ranks. "
                    "Label the runs to tell them apart.",
                    name));
  } else if (!same_sizes) {
    overview.add_warnings(
        fmt::format("The points of the line \"{}\" differ in their number of sizes, {}.", name,
                    points.front().result().fingerprint().empty()
                        ? "so its time is that of the sizes they share"
                        : "and so may in work"));
  }
}

void AddLine(const std::string& name, const std::vector<Point>& points, bool whole_passes,
             Overview& overview) {
  WarnOfUnlikePoints(name, points, overview);
  const CellSpread* followed = CellToFollow(points);
  double first_us = 0;
  for (const Point& point : points) {
    const results::Spread time_us = TimeOf(point, points, whole_passes, overview);
    if (time_us.min() <= 0) {
      overview.add_warnings(fmt::format(
          "The line \"{}\" leaves out {}, which has no times that its other points have.", name,
          point.run->path()));
      continue;
    }
    if (first_us == 0) first_us = time_us.min();
    results::ScalingPoint& scaled = *overview.add_scaling();
    scaled.set_line(name);
    scaled.set_world_size(point.result().world_size());
    scaled.set_configuration(point.configuration->id());
    scaled.set_metric(whole_passes ? "total_time_us" : "time_per_rank_us");
    *scaled.mutable_time_us() = time_us;
    scaled.set_relative_time(time_us.min() / first_us);
    const CellSpread* cell = followed != nullptr ? FindCell(point, *followed) : nullptr;
    if (cell == nullptr) continue;
    scaled.set_op(cell->op());
    scaled.set_largest_bytes(cell->bytes());
    scaled.set_busbw_gbps(cell->busbw_gbps().max());
    if (cell->bandwidth_is_lower_bound()) scaled.set_bandwidth_is_lower_bound(true);
  }
}

}  // namespace

std::string ScalingMetric(const Overview& overview) {
  const bool whole = !overview.scaling().empty() && overview.scaling(0).metric() == "total_time_us";
  return whole ? "time of a pass" : "time per rank";
}

void AddScaling(Overview& overview) {
  Lines lines = LinesOf(overview);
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

  for (auto& [name, points] : lines) {
    std::stable_sort(points.begin(), points.end(), [](const Point& a, const Point& b) {
      return a.result().world_size() < b.result().world_size();
    });
    AddLine(name, points, whole_passes, overview);
  }
}

}  // namespace commreplay
