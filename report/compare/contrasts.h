#pragma once

#include <optional>
#include <span>
#include <vector>

#include "report/compare/noise.h"
#include "report/compare/sides.h"

namespace commreplay {

// Which of a run's figures for a cell is compared.
struct Metric {
  // Only one side is a recording. Its latencies hold waits for compute that the other side does not
  // have, or not the same, so both sides are taken by their shortest latencies where it has them.
  const Side* lone_recording = nullptr;
  // Only one side is simulated. A model predicts the usual call, so medians replace means.
  bool is_prediction = false;
};

Metric MetricFor(const Side& baseline, const Side& candidate);

// A cell that both sides timed.
struct MatchedCell {
  CellKey key;
  Contrast contrast;          // The time of one call.
  Contrast medians;           // Its median latency.
  double calls_per_rank = 0;  // In one pass: turns those into time per rank.
  bool in_totals = true;      // See Side::IsSecondTiming.
  bool hides_slowdown =
      false;  // The baseline's time may be too long, or the candidate's too short.
  Maybe<double> min_latency_change;
  Maybe<double> p99_change;
};

bool HaveShortest(Samples samples);

// Whether a recording's shortest calls may only have reached a buffer.
bool MayBeBuffered(const CellKey& key, Samples samples);

// The time of one call in a cell that only this side has, as the mean over runs.
double UnmatchedTimeUs(Samples samples, const Metric& metric);

// In order of their keys.
std::vector<MatchedCell> MatchCells(const Side& baseline, const Side& candidate);

// The cells' time per rank and pass, run by run, so that noise which they share is not lost.
Contrast OverallContrast(std::span<const MatchedCell> cells, Contrast MatchedCell::*figure);

// A side's time per rank and pass, as the mean over runs.
struct ComparedTime {
  double whole_us = 0;
  double compared_us = 0;  // In calls that the other side makes too.
};
ComparedTime ComparedTimeOf(const Side& side, const Side& other);

// Each run's mean time of a pass. Empty unless all simulated or replayed the same traffic.
RunTimes PassTimesOf(const Side& side);

// The same of both sides, if their traffic is the same too.
std::optional<Contrast> PassTimeContrast(const Side& baseline, const Side& candidate);

// Each run's time per rank and step, in all its calls. Only steps make different traffic
// comparable, since a longer recording is no slower one.
std::optional<Contrast> TimePerStepContrast(const Side& baseline, const Side& candidate);

}  // namespace commreplay
