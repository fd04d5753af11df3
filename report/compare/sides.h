#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/reruns.h"
#include "report/traits.h"
#include "trace/timings.h"

namespace commreplay {

// The baseline or the candidate, with its runs sorted by what becomes of them.
struct Side {
  std::string name;
  std::vector<const LoadedResult*> kept;
  std::vector<const LoadedResult*> failed;
  std::vector<Rerun> slow;
  std::vector<Rerun> slow_but_kept;  // Too many to blame on the machine.

  // A cell as each kept run that timed it has it.
  struct Sample {
    const LoadedResult* run = nullptr;
    const Cell* cell = nullptr;
    bool has_dropped_reruns = false;
    bool is_often_slow = false;  // Its configuration has runs in `slow_but_kept`.
  };
  std::map<CellKey, std::vector<Sample>> cells;
  int64_t untimed_cells = 0;
};

// These point into `runs`. Slow reruns are dropped, except where the candidate has so many more
// than the baseline that dropping them would hide a regression that comes and goes.
Side BaselineOf(std::span<const LoadedResult> runs, double max_slowdown);
Side CandidateOf(std::span<const LoadedResult> runs, double max_slowdown, const Side& baseline);

// Whether it has runs, and all are from this source.
bool IsAll(const Side& side, Source source);

// "mode (drained, chained)" for each way in which the sides' times do not mean the same.
std::vector<std::string> ConflictsBetween(const Side& baseline, const Side& candidate);

// Sentences on what makes a side less than a set of clean reruns.
std::vector<std::string> WarningsAbout(const Side& side);

}  // namespace commreplay
