#pragma once

#include <optional>
#include <span>
#include <vector>

#include "report/compare/sides.h"
#include "report/compare/significance.h"

namespace commreplay {

// The side that is a recording, if just one is. Its latencies hold waits for compute that the other
// side does not have, or not the same, so both sides are then taken by their shortest latencies.
const Side* LoneRecording(const Side& baseline, const Side& candidate);

// A cell that both sides timed.
struct MatchedCell {
  CellKey key;
  Contrast contrast;
  double calls_per_rank = 0;  // In one pass: turns a latency into time per rank.
  Maybe<double> min_latency_change;
  Maybe<double> p99_change;
};

bool HaveShortest(std::span<const Side::Sample> samples);

// The p50 of each run's latency or, if asked for and known in every run, of its shortest latency.
Measurements MeasurementsOf(std::span<const Side::Sample> samples, bool shortest);

// In order of their keys.
std::vector<MatchedCell> MatchCells(const Side& baseline, const Side& candidate);

// The cells' time per rank and pass, run by run, so that noise which they share is not lost.
Contrast OverallContrast(std::span<const MatchedCell> cells);

// All of a cell's time per rank and pass, as the mean over runs.
double TimePerRankUs(std::span<const Side::Sample> samples);

// Whether it has runs, and all simulated or replayed the same traffic.
bool HasPassTime(const Side& side);

// The time of a whole pass, if every run simulated or replayed the same traffic.
std::optional<Contrast> PassTimeContrast(const Side& baseline, const Side& candidate);

}  // namespace commreplay
