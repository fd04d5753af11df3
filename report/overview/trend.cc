#include "report/overview/trend.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "report/overview/levels.h"
#include "report/overview/workload.h"
#include "report/timestamp.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

struct DatedRun {
  int64_t unix_s = 0;
  int32_t index = 0;  // In Overview.runs.
  const Result* result = nullptr;

  friend bool operator<(const DatedRun& a, const DatedRun& b) {
    return std::pair(a.unix_s, a.index) < std::pair(b.unix_s, b.index);
  }
};

using Series = std::vector<DatedRun>;  // In order of time.

// Each in order of its first run.
std::vector<Series> SplitBySetup(const Series& runs) {
  std::map<std::string, size_t> uses_of_label;
  for (const DatedRun& run : runs) ++uses_of_label[run.result->label()];
  std::vector<Series> setups;
  std::map<Traits, size_t> setup_of;
  for (const DatedRun& run : runs) {
    // A label that hardly repeats is a date or a build's number.
    const bool names_a_setup = uses_of_label[run.result->label()] >= kLeastRunsOfALevel;
    const auto [entry, is_new] = setup_of.emplace(
        names_a_setup ? SetupOf(*run.result) : TraitsOf(*run.result), setups.size());
    if (is_new) setups.emplace_back();
    setups[entry->second].push_back(run);
  }
  return setups;
}

// An upgrade that was taken back and made again switches three times.
bool RunSideBySide(const Series& line, const Series& setup) {
  constexpr size_t kMostStretches = 2;
  std::set<std::ptrdiff_t> gaps;
  for (const DatedRun& run : setup)
    gaps.insert(std::lower_bound(line.begin(), line.end(), run) - line.begin());
  return gaps.size() > kMostStretches;
}

// A setup continues the line that it resembles most, unless both were in use at once.
std::vector<Series> LinesOf(const Series& runs) {
  std::vector<Series> lines;
  for (const Series& setup : SplitBySetup(runs)) {
    Series* closest = nullptr;
    int fewest = 0;
    for (Series& line : lines) {
      if (RunSideBySide(line, setup)) continue;
      const int differences =
          DifferencesBetween(SetupOf(*line.back().result), SetupOf(*setup.front().result)).size();
      if (closest != nullptr && differences >= fewest) continue;
      closest = &line;
      fewest = differences;
    }
    Series& line = closest != nullptr ? *closest : lines.emplace_back();
    const auto added = line.insert(line.end(), setup.begin(), setup.end());
    std::inplace_merge(line.begin(), added, line.end());
  }
  return lines;
}

// Those in every run of one level and in none of another. Hosts that take turns explain nothing.
std::vector<std::string> HostsOnlyIn(const TimeLevel& level, const TimeLevel& other,
                                     const Series& line) {
  std::map<std::string, size_t> uses;
  for (const size_t run : level.runs) {
    for (const std::string& host : line[run].result->environment().hosts()) ++uses[host];
  }
  for (const size_t run : other.runs) {
    for (const std::string& host : line[run].result->environment().hosts()) uses.erase(host);
  }
  std::vector<std::string> hosts;
  for (const auto& [host, count] : uses) {
    if (count >= level.runs.size()) hosts.push_back(host);
  }
  return hosts;
}

results::LastingChange ChangeBetween(const TimeLevel& before, const TimeLevel& after,
                                     const Series& line) {
  const DatedRun& first = line[after.runs.front()];
  results::LastingChange change;
  change.set_first_run(first.index);
  change.set_runs_before(static_cast<int32_t>(before.runs.size()));
  change.set_runs_after(static_cast<int32_t>(after.runs.size()));
  change.set_before_us(before.median_us);
  change.set_after_us(after.median_us);
  change.set_change(after.median_us / before.median_us - 1);
  *change.mutable_differences() =
      DifferencesBetween(SetupOf(*line[before.runs.back()].result), SetupOf(*first.result));
  results::Difference hosts;
  hosts.set_name("hosts");
  for (const std::string& host : HostsOnlyIn(before, after, line)) hosts.add_baseline(host);
  for (const std::string& host : HostsOnlyIn(after, before, line)) hosts.add_candidate(host);
  if (hosts.baseline_size() + hosts.candidate_size() > 0) *change.add_differences() = hosts;
  return change;
}

results::Trend TrendOf(const Series& line) {
  constexpr double kSecondsInADay = 86400;
  results::Trend trend;
  trend.set_metric(RunTimeKey(*line.front().result));
  std::vector<double> times_us;
  for (const DatedRun& run : line) {
    results::TrendPoint& point = *trend.add_points();
    point.set_run(run.index);
    point.set_day(static_cast<double>(run.unix_s - line.front().unix_s) / kSecondsInADay);
    point.set_time_us(times_us.emplace_back(RunTimeUs(*run.result)));
  }
  const std::vector<TimeLevel> levels = FindLevels(times_us);
  for (size_t index = 0; index < levels.size(); ++index) {
    for (const size_t run : levels[index].runs) {
      trend.mutable_points(static_cast<int>(run))->set_level_us(levels[index].median_us);
    }
    if (index > 0) *trend.add_changes() = ChangeBetween(levels[index - 1], levels[index], line);
  }
  return trend;
}

}  // namespace

void AddTrends(results::Overview& overview, Notes& notes) {
  std::map<Workload, Series> by_workload;
  int64_t undated = 0;
  for (int32_t index = 0; index < overview.runs_size(); ++index) {
    const Result& result = overview.runs(index).result();
    if (!overview.runs(index).has_configuration() || RunTimeUs(result) <= 0 ||
        result.source() == Name(Source::kSimulated)) {
      continue;
    }
    if (const Maybe<int64_t> unix_s = FindTimestamp(result.environment().started_at())) {
      by_workload[WorkloadOf(result)].push_back({*unix_s, index, &result});
    } else {
      ++undated;
    }
  }
  for (auto& [workload, runs] : by_workload) {
    std::sort(runs.begin(), runs.end());
    for (const Series& line : LinesOf(runs)) {
      if (line.size() < kLeastRunsOfALevel || line.front().unix_s == line.back().unix_s) continue;
      *overview.add_trends() = TrendOf(line);
    }
  }
  notes.Add(NoteId::kUndatedRuns, "Runs that do not tell when they ran are in no trend.",
            overview.trends().empty() ? 0 : undated);
}

}  // namespace commreplay
