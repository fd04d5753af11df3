#pragma once

#include <functional>

#include "sim/engine.h"
#include "trace/assumptions.h"
#include "trace/transform/what_ifs.h"

// A dry run from end to end; docs/pacing.md gives the rules.
//
//   trace ──► ExamineJob ──► ApplyWhatIfs ──► PrepareFolded ──► FoldForSystem ──► Simulate
namespace commreplay {

struct RecordedJob;

struct PredictionOptions {
  SimulationOptions simulation;
  WhatIfs what_ifs;
  bool with_range = true;    // Paced, that takes two or three more simulations.
  bool side_by_side = true;  // Those may have threads of their own, unless the job is large.
  std::function<void(const Schedule&)> check;  // May throw, to spare a simulation that is no use.
};

struct Prediction {
  Schedule schedule;
  Timings timings;
  Assumptions assumptions;
  bool keeps_recorded_choices = false;
};

// Takes the trace before any what-if; see ExamineJob for `recorded_on`. An Error if calls without a
// size take most of the communication time, unless the job runs as it was recorded, and where.
Prediction Predict(Trace trace, const System& system, const PredictionOptions& options,
                   const System* recorded_on = nullptr);

// The same for a job that was examined for this mode, as many predictions need only once.
Prediction Predict(RecordedJob job, const System& target, const PredictionOptions& options);

// What `with_range` adds to a paced prediction. Dearer prices may stay hidden behind compute, so
// the job is simulated again at each end of their bands.
void AddRange(System system, const PredictionOptions& options, Prediction& prediction);

// Of a paced simulation.
JobTime JobTimeOf(const Schedule& schedule, const Timings& timings);

}  // namespace commreplay
