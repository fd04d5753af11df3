#include "report/overview/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/overview/findings.h"
#include "report/overview/scaling.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::ScalingPoint;
using results::Spread;

std::string WithBounds(const std::string& caption, bool any_bound) {
  return any_bound ? caption + " Some points are lower bounds." : caption;
}

void AddScalingCharts(const Overview& overview, std::vector<Chart>& charts) {
  if (overview.scaling().empty()) return;
  const Axis ranks{"ranks", Unit::kCount, true};
  LineChart time{ranks, {ScalingMetric(overview), Unit::kMicroseconds}};
  LineChart bandwidth{ranks, {"bus bandwidth", Unit::kGigabytesPerSecond}};
  const auto add = [](const std::string& name, const ScalingPoint& point, double y,
                      LineChart& plot) {
    if (plot.series.empty() || plot.series.back().name != name) plot.series.push_back({name});
    plot.series.back().points.push_back({static_cast<double>(point.world_size()), y});
  };
  std::map<std::string, std::string> followed_by_line;
  for (const ScalingPoint& point : overview.scaling()) {
    const std::string& line = point.line();
    add(line, point, point.time_us().min(), time);
    if (!point.has_busbw_gbps()) continue;
    const auto followed = followed_by_line
                              .try_emplace(line, fmt::format("{}: {} {}", line, point.op(),
                                                             FormatBytes(point.largest_bytes())))
                              .first;
    add(followed->second, point, point.busbw_gbps(), bandwidth);
  }
  charts.push_back({"Scaling", "The fastest rerun at each number of ranks.", std::move(time)});
  if (bandwidth.series.empty()) return;
  const bool any_bound =
      std::ranges::any_of(overview.scaling(), &ScalingPoint::bandwidth_is_lower_bound);
  charts.push_back({"Bus bandwidth at scale",
                    WithBounds("Each line follows one op and size.", any_bound),
                    std::move(bandwidth)});
}

void AddRunCharts(const Overview& overview, std::vector<Chart>& charts) {
  constexpr size_t kMostRanges = 40;
  constexpr size_t kMostLines = 8;
  RangeChart reruns{.x = {"time per rank", Unit::kMicroseconds}};
  LineChart sizes{{"size", Unit::kBytes, true}, {"bus bandwidth", Unit::kGigabytesPerSecond}};
  bool any_bound = false;
  for (const Configuration& configuration : overview.configurations()) {
    const OverviewRun& run = overview.runs(configuration.first_run());
    const std::string name = fmt::format("{}: {}, {}{}", configuration.id(), NameOf(run.result()),
                                         Plural(run.result().world_size(), "rank"),
                                         IsInPlace(run.result()) ? ", in place" : "");
    if (const Spread& time = configuration.time_per_rank_us(); time.max() > 0) {
      reruns.ranges.push_back({name, time.mean(), {time.min(), time.max()}});
    }
    std::map<double, double> best_gbps;
    for (const results::CellSpread& cell : configuration.sizes()) {
      if (cell.op() != run.main_op() || !cell.has_busbw_gbps()) continue;
      best_gbps[cell.bytes()] = std::max(best_gbps[cell.bytes()], cell.busbw_gbps().max());
      any_bound |= cell.bandwidth_is_lower_bound();
    }
    if (best_gbps.size() < 2) continue;
    sizes.series.push_back({fmt::format("{}, {}", name, run.main_op())});
    for (const auto& [bytes, gbps] : best_gbps) sizes.series.back().points.push_back({bytes, gbps});
  }
  if (!reruns.ranges.empty() && reruns.ranges.size() <= kMostRanges) {
    charts.push_back({"Configurations", "Least, mean and most over reruns.", std::move(reruns)});
  }
  if (!sizes.series.empty() && sizes.series.size() <= kMostLines) {
    charts.push_back(
        {"Bandwidth against size",
         WithBounds("The best among reruns, for the op that takes most time.", any_bound),
         std::move(sizes)});
  }
}

}  // namespace

std::vector<Chart> ChartsOf(const Overview& overview) {
  std::vector<Chart> charts = TrendCharts(overview);
  AddScalingCharts(overview, charts);
  AddRunCharts(overview, charts);
  return charts;
}

}  // namespace commreplay
