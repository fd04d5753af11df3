#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "sim/system.h"
#include "trace/assumptions.h"
#include "trace/fill/schedule.h"
#include "trace/timings.h"
#include "trace/transform/what_ifs.h"

// What must be learnt from a recording before a what-if changes its sizes and groups.
namespace commreplay {

struct RecordedJob {
  Trace trace;  // With its unseen waits, for which it was filled in.
  // Where it ran, if the user said so or its GPU tells.
  std::optional<System> system;
  std::optional<size_t> target;  // The one that was taken for that machine, as it was measured.
  Assumptions assumptions;
};

// Takes the trace before any what-if. Unseen waits are measured against `recorded_on`, or else a
// system of the profile's GPU, or else the first target; a replay has none. Of the GPU's built-in
// system and the targets that have that GPU, it is the one that comes nearest to the recording.
RecordedJob ExamineJob(Trace trace, Mode mode, std::optional<System> recorded_on,
                       std::span<const System> targets);

struct PreparedJob {
  Schedule schedule;
  Assumptions assumptions;  // With the shares of its communication that a run takes as recorded.
};

// Makes the what-ifs and prepares the job for a replay. With `launched_ranks` it is then fitted to
// those.
PreparedJob PrepareJob(RecordedJob job, const WhatIfs& what_ifs,
                       Maybe<int32_t> launched_ranks = {});

// The same for a dry run; see PrepareFolded.
PreparedJob PrepareFoldedJob(RecordedJob job, const WhatIfs& what_ifs);

// The share of the recorded communication time that is in calls without a size.
double UnsizedShare(const Schedule& schedule);

}  // namespace commreplay
