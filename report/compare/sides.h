#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "report/reruns.h"
#include "report/traits.h"
#include "trace/timings.h"

namespace commreplay {

// A cell as one run timed it.
struct Sample {
  const LoadedResult* run = nullptr;
  int32_t run_index = 0;  // In Side::kept.
  const Cell* cell = nullptr;
  const Distribution* latency_us = nullptr;  // The cell's latency_us or in_place_latency_us.
};

using Samples = std::span<const Sample>;

// The baseline or the candidate, with its runs sorted by what becomes of them.
struct Side {
  std::string name;
  std::vector<const LoadedResult*> kept;
  std::vector<const LoadedResult*> failed;
  std::vector<Rerun> dropped;  // As slow.

  std::map<CellKey, std::vector<Sample>> cells;  // Of the kept runs.
  int64_t untimed_cells = 0;

  // Whether this is the in-place time of a size that was also timed out of place. It is judged,
  // but sums over cells count the size once.
  [[nodiscard]] bool IsSecondTiming(CellKey key) const;
};

struct Sides {
  Side baseline;
  Side candidate;
};

// These point into the runs. The baseline's slow reruns are dropped, since they would hide a
// regression. The candidate's are dropped only if `max_slowdown` is given. Where one side has a
// size only in place, the other side's in-place time stands for it.
Sides SidesOf(std::span<const LoadedResult> baseline_runs,
              std::span<const LoadedResult> candidate_runs, Maybe<double> max_slowdown);

// Whether it has runs, and all are from this source.
bool IsAll(const Side& side, Source source);

// "mode (drained, chained)" for each way in which the sides' times do not mean the same.
std::vector<std::string> ConflictsBetween(const Side& baseline, const Side& candidate);

}  // namespace commreplay
