#include "report/compare/contrasts.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "report/statistics.h"
#include "trace/op.h"

namespace commreplay {
namespace {

bool AllPositive(std::span<const double> times_us) {
  return std::ranges::all_of(times_us, [](double time_us) { return time_us > 0; });
}

double MeanOver(Samples samples, const auto& figure) {
  double sum = 0;
  for (const Sample& sample : samples) sum += figure(sample);
  return sum / static_cast<double>(samples.size());
}

// A rank's calls in one pass, on average. Exact if every rank is in the result.
double CountPerRank(const CellKey& key, const Sample& sample) {
  const Result& result = sample.run->result;
  const double operations = std::max(sample.cell->count(), 1.0);
  if (result.has_rank() || result.world_size() < 1) return operations;
  const std::optional<Op> op = ParseOp(key.op);
  const int32_t members = op && IsPointToPoint(*op) ? 1 : std::max(key.group_size.value_or(1), 1);
  return operations * members / result.world_size();
}

bool HasExactCount(const Sample& sample) {
  const Result& result = sample.run->result;
  return sample.cell->has_group_size() &&
         (!result.has_ranks_present() || result.ranks_present() == result.world_size());
}

double TimePerRankUs(const Sample& sample) {
  const Cell& cell = *sample.cell;
  if (cell.time_per_rank_us() <= 0) return std::max(cell.count(), 1.0) * sample.latency_us->mean();
  // The ratio is 1, except for the in-place times of a cell that has both kinds.
  return cell.time_per_rank_us() * (sample.latency_us->mean() / cell.latency_us().mean());
}

// How many calls at its mean latency make up a cell's time per rank.
double CallsByLatency(const Sample& sample) {
  return TimePerRankUs(sample) / sample.latency_us->mean();
}

Maybe<double> ErrorAmongPasses(std::span<const double> passes_us) {
  if (passes_us.size() < 2 || !AllPositive(passes_us)) return {};
  return ErrorOfLogMean(passes_us);
}

// From the passes or, without any, from how far the slowest call alone moves the mean.
Maybe<double> ErrorWithinRun(const Sample& sample) {
  const Cell& cell = *sample.cell;
  const Distribution& latency = *sample.latency_us;
  if (&latency != &cell.latency_us()) return {};
  const auto& passes_us = cell.pass_time_per_rank_us().empty() ? cell.pass_latency_p50_us()
                                                               : cell.pass_time_per_rank_us();
  if (!passes_us.empty()) return ErrorAmongPasses(std::vector(passes_us.begin(), passes_us.end()));
  if (cell.count() < 2 || latency.max() <= latency.min()) return {};
  const double others_us = (latency.mean() * cell.count() - latency.max()) / (cell.count() - 1);
  if (others_us <= 0) return {};
  return std::abs(std::log(latency.mean() / others_us));
}

enum class Figure : uint8_t { kTimePerCall, kLatency, kShortestLatency };

RunTimes RunTimesOf(const CellKey& key, Samples samples, Figure figure, bool median) {
  if (figure == Figure::kShortestLatency && !HaveShortest(samples)) figure = Figure::kLatency;
  RunTimes times;
  for (const Sample& sample : samples) {
    const Distribution& latency =
        figure == Figure::kShortestLatency ? sample.cell->min_latency_us() : *sample.latency_us;
    double time_us = median && latency.p50() > 0 ? latency.p50() : latency.mean();
    if (figure == Figure::kTimePerCall) time_us = TimePerRankUs(sample) / CountPerRank(key, sample);
    times.push_back({sample.run_index, time_us, ErrorWithinRun(sample)});
  }
  return times;
}

Figure FigureFor(const CellKey& key, Samples before, Samples after, const Metric& metric) {
  if (const Side* recording = metric.lone_recording; recording != nullptr) {
    const auto found = recording->cells.find(key);
    const bool has_shortest = found == recording->cells.end() || HaveShortest(found->second);
    return has_shortest ? Figure::kShortestLatency : Figure::kLatency;
  }
  const bool counts_are_exact =
      std::ranges::all_of(before, HasExactCount) && std::ranges::all_of(after, HasExactCount);
  return counts_are_exact && !metric.is_prediction ? Figure::kTimePerCall : Figure::kLatency;
}

Maybe<double> ChangeIn(Samples before, Samples after, const auto& figure) {
  const auto is_known = [&](const Sample& sample) { return figure(sample) > 0; };
  if (!std::ranges::all_of(before, is_known) || !std::ranges::all_of(after, is_known)) return {};
  return MeanOver(after, figure) / MeanOver(before, figure) - 1;
}

void AddLatencyChanges(Samples before, Samples after, MatchedCell& cell) {
  cell.min_latency_change =
      ChangeIn(before, after, [](const Sample& of) { return of.cell->min_latency_us().p50(); });
  cell.p99_change = ChangeIn(before, after, [](const Sample& of) { return of.latency_us->p99(); });
}

bool SameSweep(CellKey key, const CellKey& other) {
  key.bytes = other.bytes;
  return key == other;
}

// As many totals as the cell with fewest runs has. Different ops may lie in different files, so the
// nth total takes each cell's nth run, and its surplus runs in turn.
RunTimes TotalsOf(std::span<const MatchedCell> cells, Contrast MatchedCell::*figure,
                  RunTimes Contrast::*side) {
  size_t count = SIZE_MAX;
  for (const MatchedCell& cell : cells) count = std::min(count, (cell.*figure.*side).size());
  RunTimes totals(count);
  std::vector<double> variances_us2(count);
  double sum_us = 0;
  for (const MatchedCell& cell : cells) {
    if (!cell.in_totals) continue;
    const RunTimes& runs = cell.*figure.*side;
    sum_us += cell.calls_per_rank * MeanUs(runs);
    for (size_t total = 0; total < count; ++total) {
      RunTimes share;
      for (size_t index = total; index < runs.size(); index += count) share.push_back(runs[index]);
      const double time_us = cell.calls_per_rank * MeanUs(share);
      totals[total].time_us += time_us;
      variances_us2[total] += std::pow(time_us * share.front().error.value_or(0), 2);
    }
  }
  // So that the time which the cells add sums to the time which the total adds.
  const double scale = sum_us / MeanUs(totals);
  for (size_t total = 0; total < count; ++total) {
    totals[total].error = std::sqrt(variances_us2[total]) / totals[total].time_us;
    totals[total].time_us *= scale;
  }
  return totals;
}

// The share of a cell's calls that the other side makes too. Recordings may differ in length, so
// where both know their steps it is the calls of a step that count.
double ShareOfCallsIn(Samples other, const CellKey& key, Samples own) {
  const auto has_steps = [](const Sample& sample) { return sample.run->result.steps() > 0; };
  const bool by_step = std::ranges::all_of(own, has_steps) && std::ranges::all_of(other, has_steps);
  const bool exact =
      std::ranges::all_of(own, HasExactCount) && std::ranges::all_of(other, HasExactCount);
  const auto calls = [&](const Sample& sample) {
    return (exact ? CountPerRank(key, sample) : CallsByLatency(sample)) /
           (by_step ? sample.run->result.steps() : 1);
  };
  const double share = MeanOver(other, calls) / MeanOver(own, calls);
  constexpr double kRounding = 1e-9;
  return share > 1 - kRounding ? 1 : share;
}

std::string_view TrafficOf(const Side& side) { return side.kept.front()->result.fingerprint(); }

bool IsFromTrace(const Side& side) { return !side.kept.empty() && !TrafficOf(side).empty(); }

bool HidesSlowdown(const CellKey& key, Samples before, Samples after, const Metric& metric,
                   const Side& baseline) {
  if (metric.lone_recording == nullptr) return false;
  return metric.lone_recording == &baseline ? !HaveShortest(before) : MayBeBuffered(key, after);
}

bool HasWholeSteps(const Side& side) {
  return std::ranges::all_of(side.kept, [](const LoadedResult* run) {
    return run->result.step_breakdown().comm_us() > 0;
  });
}

double TimePerStepUs(const Result& result) {
  if (result.steps() <= 0) return 0;
  return result.time_per_rank_us() * (1 - result.share_outside_steps()) / result.steps();
}

// Empty unless every run has one.
RunTimes TimesPerStepOf(const Side& side, bool of_whole_steps) {
  RunTimes times;
  for (const LoadedResult* run : side.kept) {
    const Result& result = run->result;
    const double time_us =
        of_whole_steps ? result.step_breakdown().comm_us() : TimePerStepUs(result);
    if (time_us <= 0) return {};
    times.push_back({static_cast<int32_t>(times.size()), time_us});
  }
  return times;
}

}  // namespace

Metric MetricFor(const Side& baseline, const Side& candidate) {
  Metric metric{.is_prediction =
                    IsAll(baseline, Source::kSimulated) != IsAll(candidate, Source::kSimulated)};
  if (const bool before = IsAll(baseline, Source::kRecorded);
      before != IsAll(candidate, Source::kRecorded)) {
    metric.lone_recording = before ? &baseline : &candidate;
  }
  return metric;
}

bool HaveShortest(Samples samples) {
  return std::ranges::all_of(
      samples, [](const Sample& sample) { return sample.cell->min_latency_us().mean() > 0; });
}

bool MayBeBuffered(const CellKey& key, Samples samples) {
  const std::optional<Op> op = ParseOp(key.op);
  if (!op || !(HasRoot(*op) || HasPeer(*op)) || key.group_size == 1) return false;
  return std::ranges::any_of(samples, [](const Sample& sample) {
    // The bandwidth's time is long enough for the transfer.
    const Cell& cell = *sample.cell;
    const double shortest_us =
        (cell.has_min_latency_us() ? cell.min_latency_us() : cell.latency_us()).p50();
    return cell.algbw_gbps() * shortest_us * 1e3 < 0.9 * cell.bytes();
  });
}

double UnmatchedTimeUs(Samples samples, const Metric& metric) {
  const Figure figure =
      metric.lone_recording != nullptr ? Figure::kShortestLatency : Figure::kLatency;
  return MeanUs(RunTimesOf({}, samples, figure, /*median=*/true));
}

std::vector<MatchedCell> MatchCells(const Side& baseline, const Side& candidate) {
  const Metric metric = MetricFor(baseline, candidate);
  const bool exact = IsAll(baseline, Source::kSimulated) && IsAll(candidate, Source::kSimulated);
  std::vector<MatchedCell> cells;
  int32_t sweep = 0;
  for (const auto& entry : baseline.cells) {
    const CellKey& key = entry.first;
    const auto found = candidate.cells.find(key);
    if (found == candidate.cells.end()) continue;
    const Samples before = entry.second;
    const Samples after = found->second;
    if (!cells.empty() && !SameSweep(cells.back().key, key)) ++sweep;
    const Figure figure = FigureFor(key, before, after, metric);
    const Samples whole_runs = metric.lone_recording == &baseline ? after : before;
    const auto calls = [&](const Sample& sample) {
      return figure == Figure::kLatency ? CallsByLatency(sample) : CountPerRank(key, sample);
    };
    const auto contrast_in = [&](Figure of, bool median) {
      return Contrast{RunTimesOf(key, before, of, median), RunTimesOf(key, after, of, median),
                      exact, sweep};
    };
    MatchedCell cell{
        .key = key,
        .contrast = contrast_in(figure, metric.is_prediction),
        .medians = contrast_in(figure == Figure::kTimePerCall ? Figure::kLatency : figure, true),
        .calls_per_rank = MeanOver(whole_runs, calls),
        .in_totals = !baseline.IsSecondTiming(key) || !candidate.IsSecondTiming(key),
        .hides_slowdown = HidesSlowdown(key, before, after, metric, baseline)};
    if (metric.lone_recording == nullptr) AddLatencyChanges(before, after, cell);
    cells.push_back(std::move(cell));
  }
  return cells;
}

Contrast OverallContrast(std::span<const MatchedCell> cells, Contrast MatchedCell::*figure) {
  return {TotalsOf(cells, figure, &Contrast::baseline),
          TotalsOf(cells, figure, &Contrast::candidate), cells.front().contrast.exact};
}

ComparedTime ComparedTimeOf(const Side& side, const Side& other) {
  // A benchmark's table does not count a job's calls, and a recording may hold only part of them.
  const bool compare_counts =
      IsFromTrace(side) && IsFromTrace(other) && MetricFor(side, other).lone_recording == nullptr;
  ComparedTime time;
  for (const auto& [key, samples] : side.cells) {
    if (side.IsSecondTiming(key)) continue;
    const double time_us = MeanOver(samples, TimePerRankUs);
    time.whole_us += time_us;
    if (const auto found = other.cells.find(key); found != other.cells.end()) {
      time.compared_us +=
          time_us * (compare_counts ? ShareOfCallsIn(found->second, key, samples) : 1);
    }
  }
  return time;
}

RunTimes PassTimesOf(const Side& side) {
  RunTimes times;
  for (const LoadedResult* run : side.kept) {
    const Result& result = run->result;
    // A recording's pass is mostly the job's compute.
    if (result.source() == Name(Source::kRecorded) || result.total_time_us() <= 0 ||
        result.fingerprint().empty() || result.fingerprint() != TrafficOf(side)) {
      return {};
    }
    const std::vector passes_us(result.pass_total_time_us().begin(),
                                result.pass_total_time_us().end());
    const Maybe<double> error = ErrorAmongPasses(passes_us);
    times.push_back({static_cast<int32_t>(times.size()),
                     error ? Mean(passes_us) : result.total_time_us(), error});
  }
  return times;
}

std::optional<Contrast> PassTimeContrast(const Side& baseline, const Side& candidate) {
  Contrast contrast{PassTimesOf(baseline), PassTimesOf(candidate),
                    IsAll(baseline, Source::kSimulated) && IsAll(candidate, Source::kSimulated)};
  if (contrast.baseline.empty() || contrast.candidate.empty() ||
      TrafficOf(baseline) != TrafficOf(candidate)) {
    return std::nullopt;
  }
  return contrast;
}

std::optional<Contrast> TimePerStepContrast(const Side& baseline, const Side& candidate) {
  // A recording may begin or end inside a step, and only its breakdown leaves those out.
  const bool whole = HasWholeSteps(baseline) && HasWholeSteps(candidate);
  Contrast contrast{TimesPerStepOf(baseline, whole), TimesPerStepOf(candidate, whole),
                    IsAll(baseline, Source::kSimulated) && IsAll(candidate, Source::kSimulated)};
  const Metric metric = MetricFor(baseline, candidate);
  if (contrast.baseline.empty() || contrast.candidate.empty() || metric.is_prediction ||
      metric.lone_recording != nullptr) {
    return std::nullopt;
  }
  return contrast;
}

}  // namespace commreplay
