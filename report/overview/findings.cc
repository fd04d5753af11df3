#include "report/overview/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "report/overview/workload.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::LastingChange;
using results::Overview;
using results::RankedConfiguration;
using results::Trend;
using results::TrendPoint;

constexpr Unit kTime = Unit::kMicroseconds;

std::string MetricName(const std::string& key) {
  return key == "total_time_us" ? "time of a pass" : "time per rank";
}

std::string SomeOf(std::vector<std::string> items) {
  constexpr size_t kMostNamed = 4;
  if (items.size() > kMostNamed) {
    items[kMostNamed - 1] = fmt::format("{} more", items.size() - (kMostNamed - 1));
    items.resize(kMostNamed);
  }
  return items.empty() ? "none" : Join(items, ", ");
}

// "NCCL_ALGO (Tree against Ring)" for each.
std::vector<std::string> Phrases(const Differences& differences, std::string_view between) {
  std::vector<std::string> phrases;
  for (const results::Difference& of : differences) {
    phrases.push_back(fmt::format("{} ({} {} {})", of.name(),
                                  SomeOf({of.baseline().begin(), of.baseline().end()}), between,
                                  SomeOf({of.candidate().begin(), of.candidate().end()})));
  }
  return phrases;
}

// "all_reduce on 8 ranks".
std::string WorkloadName(const results::OverviewRun& run) {
  return fmt::format("{} on {}", run.has_main_op() ? run.main_op() : "the trace",
                     Plural(run.result().world_size(), "rank"));
}

const results::OverviewRun& FirstRunOf(const RankedConfiguration& ranked,
                                       const Overview& overview) {
  return overview.runs(overview.configurations(ranked.configuration() - 1).first_run());
}

// Reruns of one sitting make a trend too, which is worth showing only if something changed.
bool IsWorthShowing(const Trend& trend) {
  return !trend.changes().empty() || trend.points().rbegin()->day() >= 1;
}

Value PathOf(int32_t run, const Overview& overview) { return overview.runs(run).path(); }

const std::string& StartOf(int32_t run, const Overview& overview) {
  return overview.runs(run).result().environment().started_at();
}

}  // namespace

std::vector<std::string> SentencesOnRankings(const Overview& overview) {
  std::vector<std::string> sentences;
  for (const results::Ranking& ranking : overview.rankings()) {
    const RankedConfiguration& best = ranking.configurations(0);
    const RankedConfiguration& next = ranking.configurations(1);
    const std::vector<std::string> phrases = Phrases(next.differences(), "against");
    sentences.push_back(fmt::format(
        "Configuration {} is the fastest of {} for {}: its {} is {}, and that of configuration {} "
        "is {} ({}{}).{}",
        best.configuration(), ranking.configurations_size(),
        WorkloadName(FirstRunOf(best, overview)), MetricName(ranking.metric()),
        FormatNumber(best.time_us(), kTime), next.configuration(),
        FormatNumber(next.time_us(), kTime), FormatNumber(next.change(), Unit::kChange),
        next.is_slower() ? "" : ", which may be noise",
        phrases.empty() ? "" : fmt::format(" They differ in {}.", SomeOf(phrases))));
  }
  return sentences;
}

Table RankingTable(const Overview& overview) {
  Table table{.name = "ranking",
              .title = "Configurations, the fastest first",
              .caption = "Each is held against the fastest with the same workload.",
              .columns = {{"workload", "workload"},
                          {"configuration", "config", Unit::kId},
                          {"metric", "metric", Unit::kText, Column::kDataOnly},
                          {"time_us", "time", kTime},
                          {"change", "change", Unit::kChange},
                          {"is_slower", "beyond noise"},
                          {"differences", "the fastest differs in", Unit::kText, Column::kIfRoom}},
              .on_request = true};
  for (const results::Ranking& ranking : overview.rankings()) {
    if (ranking.configurations_size() > 2) table.on_request = false;
    for (const RankedConfiguration& ranked : ranking.configurations()) {
      table.rows.push_back(
          {WorkloadName(FirstRunOf(ranked, overview)), static_cast<double>(ranked.configuration()),
           ranking.metric(), ranked.time_us(), KnownIf(ranked.has_change(), ranked.change()),
           ranked.has_change() ? Value(ranked.is_slower() ? "true" : "false") : Value(),
           Join(Phrases(ranked.differences(), "against"), ", ")});
    }
  }
  return table;
}

std::vector<std::string> SentencesOnChanges(const Overview& overview, ChangeDirection direction) {
  std::multimap<std::string, std::string, std::greater<>> by_start;
  for (const Trend& trend : overview.trends()) {
    for (const LastingChange& change : trend.changes()) {
      if ((change.change() > 0) != (direction == ChangeDirection::kSlower)) continue;
      const results::OverviewRun& first = overview.runs(change.first_run());
      const std::string& start = StartOf(change.first_run(), overview);
      const std::vector<std::string> phrases = Phrases(change.differences(), "to");
      by_start.emplace(
          start, fmt::format("From {} ({}), the {} of {} went from {} to {} ({}) for {}. {}",
                             first.path(), start, MetricName(trend.metric()), WorkloadName(first),
                             FormatNumber(change.before_us(), kTime),
                             FormatNumber(change.after_us(), kTime),
                             FormatNumber(change.change(), Unit::kChange),
                             Plural(change.runs_after(), "run"),
                             phrases.empty() ? "Nothing that was recorded changed with it."
                                             : fmt::format("It changed {}.", SomeOf(phrases))));
    }
  }
  std::vector<std::string> sentences;
  for (auto& [start, sentence] : by_start) sentences.push_back(std::move(sentence));
  return sentences;
}

Table ChangesTable(const Overview& overview) {
  Table table{.name = "changes",
              .title = "Lasting changes",
              .columns = {{"trend", "trend", Unit::kId},
                          {"path", "first run"},
                          {"started_at", "started"},
                          {"metric", "metric", Unit::kText, Column::kDataOnly},
                          {"before_us", "before", kTime},
                          {"after_us", "after", kTime},
                          {"change", "change", Unit::kChange},
                          {"runs_after", "runs", Unit::kCount},
                          {"differences", "what changed", Unit::kText, Column::kIfRoom}},
              .on_request = true};
  for (int index = 0; index < overview.trends_size(); ++index) {
    const Trend& trend = overview.trends(index);
    for (const LastingChange& change : trend.changes()) {
      table.rows.push_back({index + 1.0, PathOf(change.first_run(), overview),
                            StartOf(change.first_run(), overview), trend.metric(),
                            change.before_us(), change.after_us(), change.change(),
                            static_cast<double>(change.runs_after()),
                            Join(Phrases(change.differences(), "to"), ", ")});
    }
  }
  return table;
}

Table TrendTable(const Overview& overview) {
  Table table{.name = "trend",
              .title = "Over time",
              .caption = "A level is the median between lasting changes. A one-off has none.",
              .columns = {{"trend", "trend", Unit::kId},
                          {"started_at", "started"},
                          {"path", "run"},
                          {"metric", "metric", Unit::kText, Column::kDataOnly},
                          {"time_us", "time", kTime, Column::kAlways, true},
                          {"level_us", "level", kTime}},
              .on_request = std::ranges::none_of(overview.trends(), IsWorthShowing)};
  for (int index = 0; index < overview.trends_size(); ++index) {
    const Trend& trend = overview.trends(index);
    for (const TrendPoint& point : trend.points()) {
      table.rows.push_back({index + 1.0, StartOf(point.run(), overview),
                            PathOf(point.run(), overview), trend.metric(), point.time_us(),
                            KnownIf(point.has_level_us(), point.level_us())});
      table.row_weights.push_back(point.day() - trend.points().rbegin()->day());
    }
  }
  // The latest runs matter most.
  const auto oldest = std::ranges::min_element(table.row_weights);
  const double shift = oldest == table.row_weights.end() ? 0 : *oldest;
  for (double& weight : table.row_weights) weight -= shift;
  return table;
}

std::vector<Chart> TrendCharts(const Overview& overview) {
  constexpr size_t kMostCharts = 8;
  std::vector<Chart> charts;
  for (const bool with_changes : {true, false}) {
    for (int index = 0; index < overview.trends_size() && charts.size() < kMostCharts; ++index) {
      const Trend& trend = overview.trends(index);
      if (!IsWorthShowing(trend) || trend.changes().empty() == with_changes) continue;
      const int32_t first = trend.points(0).run();
      LineChart plot{{"days since " + StartOf(first, overview)},
                     {MetricName(trend.metric()), kTime},
                     {{"runs"}, {"level"}}};
      for (const TrendPoint& point : trend.points()) {
        plot.series[0].points.push_back({point.day(), point.time_us()});
        if (point.has_level_us()) plot.series[1].points.push_back({point.day(), point.level_us()});
      }
      charts.push_back({fmt::format("Trend {}: {}", index + 1, WorkloadName(overview.runs(first))),
                        "The level is the median between lasting changes.", std::move(plot)});
    }
  }
  return charts;
}

}  // namespace commreplay
