#include "report/compare/contrasts.h"

#include <algorithm>
#include <tuple>

#include "report/statistics.h"
#include "trace/op.h"

namespace commreplay {
namespace {

using Samples = std::span<const Side::Sample>;
using Figure = double (*)(const Cell&);

double LatencyUs(const Cell& cell) { return cell.latency_us().p50(); }
double ShortestUs(const Cell& cell) { return cell.min_latency_us().p50(); }
double TailUs(const Cell& cell) { return cell.latency_us().p99(); }

// Empty unless all are positive, since they go into logarithms.
std::vector<double> IfAllPositive(std::vector<double> times_us) {
  if (std::any_of(times_us.begin(), times_us.end(), [](double time_us) { return time_us <= 0; })) {
    times_us.clear();
  }
  return times_us;
}

std::vector<double> OfEachRun(Samples samples, Figure figure) {
  std::vector<double> times_us;
  for (const Side::Sample& sample : samples) times_us.push_back(figure(*sample.cell));
  return IfAllPositive(std::move(times_us));
}

bool IsSimulated(const LoadedResult& run) {
  return run.result.source() == Name(Source::kSimulated);
}

Maybe<double> ChangeIn(Figure figure, Samples baseline, Samples candidate) {
  const std::vector<double> before_us = OfEachRun(baseline, figure);
  const std::vector<double> after_us = OfEachRun(candidate, figure);
  if (before_us.empty() || after_us.empty()) return {};
  return TypicalUs({after_us}) / TypicalUs({before_us}) - 1;
}

// Dividing one mean by another keeps a single stalled call from making its cell look important.
double CallsPerRank(Samples samples) {
  std::vector<double> calls;
  for (const Side::Sample& sample : samples) {
    const Cell& cell = *sample.cell;
    const bool known = cell.time_per_rank_us() > 0 && cell.latency_us().mean() > 0;
    calls.push_back(known ? cell.time_per_rank_us() / cell.latency_us().mean()
                          : std::max(cell.count(), 1));
  }
  return Median(std::move(calls));
}

// The calls of a whole run, whose time per rank would not do: it holds waiting.
double CountPerRank(const CellKey& key, const Side::Sample& sample) {
  const Result& result = sample.run->result;
  const double operations = std::max(sample.cell->count(), 1);
  if (result.has_rank() || result.world_size() < 1) return operations;
  const std::optional<Op> op = ParseOp(key.op);
  const int32_t members = op && IsPointToPoint(*op) ? 1 : std::max(key.group_size.value_or(1), 1);
  return operations * members / result.world_size();
}

bool SameSweep(const CellKey& a, const CellKey& b) {
  return std::tie(a.op, a.dtype, a.group_size, a.group_stride) ==
         std::tie(b.op, b.dtype, b.group_size, b.group_stride);
}

// The total in each of as many rounds as the cell with fewest samples has. Runs of different ops
// may lie in different files, so round n takes each cell's nth sample, and its surplus in turn.
std::vector<double> TotalsOfRounds(std::span<const MatchedCell> cells, Measurements Contrast::*side,
                                   std::vector<double> Measurements::*samples) {
  size_t rounds = SIZE_MAX;
  for (const MatchedCell& cell : cells) {
    rounds = std::min(rounds, (cell.contrast.*side.*samples).size());
  }
  std::vector<double> totals_us(rounds);
  for (const MatchedCell& cell : cells) {
    const std::vector<double>& times_us = cell.contrast.*side.*samples;
    for (size_t round = 0; round < rounds; ++round) {
      Measurements share;
      for (size_t index = round; index < times_us.size(); index += rounds) {
        share.runs_us.push_back(times_us[index]);
      }
      totals_us[round] += cell.calls_per_rank * TypicalUs(share);
    }
  }
  return totals_us;
}

Measurements TotalOf(std::span<const MatchedCell> cells, Measurements Contrast::*side) {
  Measurements total{.runs_us = TotalsOfRounds(cells, side, &Measurements::runs_us),
                     .passes_us = TotalsOfRounds(cells, side, &Measurements::passes_us),
                     .exact = true};
  double sum_us = 0;
  for (const MatchedCell& cell : cells) {
    const Measurements& part = cell.contrast.*side;
    sum_us += cell.calls_per_rank * TypicalUs(part);
    total.exact = total.exact && part.exact;
    total.thinned = total.thinned || part.thinned;
    total.often_slow = total.often_slow || part.often_slow;
  }
  // So that the time which the cells add sums to the time which the total adds.
  const double scale = sum_us / TypicalUs(total);
  for (double& time_us : total.runs_us) time_us *= scale;
  return total;
}

std::string_view TrafficOf(const Side& side) { return side.kept.front()->result.fingerprint(); }

Measurements PassTimesOf(const Side& side) {
  Measurements times{.exact = IsAll(side, Source::kSimulated),
                     .thinned = !side.slow.empty(),
                     .often_slow = !side.slow_but_kept.empty()};
  for (const LoadedResult* run : side.kept) times.runs_us.push_back(run->result.total_time_us());
  if (side.kept.size() == 1) {
    const auto& passes_us = side.kept.front()->result.pass_total_time_us();
    times.passes_us = IfAllPositive({passes_us.begin(), passes_us.end()});
  }
  return times;
}

}  // namespace

const Side* LoneRecording(const Side& baseline, const Side& candidate) {
  const bool before = IsAll(baseline, Source::kRecorded);
  if (before == IsAll(candidate, Source::kRecorded)) return nullptr;
  return before ? &baseline : &candidate;
}

bool HaveShortest(Samples samples) { return !OfEachRun(samples, ShortestUs).empty(); }

Measurements MeasurementsOf(Samples samples, bool shortest) {
  shortest = shortest && HaveShortest(samples);
  Measurements times{.runs_us = OfEachRun(samples, shortest ? ShortestUs : LatencyUs),
                     .exact = true};
  for (const Side::Sample& sample : samples) {
    times.exact = times.exact && IsSimulated(*sample.run);
    times.thinned = times.thinned || sample.has_dropped_reruns;
    times.often_slow = times.often_slow || sample.is_often_slow;
  }
  if (samples.size() == 1) {
    const Cell& cell = *samples.front().cell;
    const auto& passes_us = shortest ? cell.pass_min_latency_p50_us() : cell.pass_latency_p50_us();
    times.passes_us = IfAllPositive({passes_us.begin(), passes_us.end()});
  }
  return times;
}

std::vector<MatchedCell> MatchCells(const Side& baseline, const Side& candidate) {
  const Side* recording = LoneRecording(baseline, candidate);
  std::vector<MatchedCell> cells;
  int32_t sweep = 0;
  for (const auto& [key, before] : baseline.cells) {
    const auto found = candidate.cells.find(key);
    if (found == candidate.cells.end()) continue;
    const Samples after = found->second;
    if (!cells.empty() && !SameSweep(cells.back().key, key)) ++sweep;
    const bool shortest = recording != nullptr && HaveShortest(recording->cells.at(key));
    const Samples whole_runs = recording == &baseline ? after : Samples(before);
    MatchedCell cell{
        .key = key,
        .contrast = {MeasurementsOf(before, shortest), MeasurementsOf(after, shortest), sweep},
        .calls_per_rank =
            shortest ? CountPerRank(key, whole_runs.front()) : CallsPerRank(whole_runs)};
    if (recording == nullptr) {
      cell.min_latency_change = ChangeIn(ShortestUs, before, after);
      cell.p99_change = ChangeIn(TailUs, before, after);
    }
    cells.push_back(std::move(cell));
  }
  return cells;
}

Contrast OverallContrast(std::span<const MatchedCell> cells) {
  return {TotalOf(cells, &Contrast::baseline), TotalOf(cells, &Contrast::candidate)};
}

double TimePerRankUs(Samples samples) {
  std::vector<double> times_us;
  for (const Side::Sample& sample : samples) {
    const Cell& cell = *sample.cell;
    times_us.push_back(cell.has_time_per_rank_us() ? cell.time_per_rank_us()
                                                   : std::max(cell.count(), 1) * LatencyUs(cell));
  }
  return Mean(times_us);
}

bool HasPassTime(const Side& side) {
  // A recording's pass is mostly the job's compute.
  return !side.kept.empty() && std::ranges::all_of(side.kept, [&](const LoadedResult* run) {
    const Result& result = run->result;
    return result.source() != Name(Source::kRecorded) && result.total_time_us() > 0 &&
           !result.fingerprint().empty() && result.fingerprint() == TrafficOf(side);
  });
}

std::optional<Contrast> PassTimeContrast(const Side& baseline, const Side& candidate) {
  if (!HasPassTime(baseline) || !HasPassTime(candidate) ||
      TrafficOf(baseline) != TrafficOf(candidate)) {
    return std::nullopt;
  }
  return Contrast{PassTimesOf(baseline), PassTimesOf(candidate)};
}

}  // namespace commreplay
