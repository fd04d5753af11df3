#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "trace/match/schedule.h"

// What a source can leave out of a healthy job, which is then no fault of the job's.
namespace commreplay {

// A Flight Recorder dumps all ranks at one moment, usually in a hang. A call that some members
// have not reached is then the fault itself, not a difference between recording windows.
bool EndsAtOneMoment(const Trace& trace);

// A log runs until its process stops, and nothing in it tells a killed job from a hung one.
inline constexpr std::string_view kLogFormatName = "nccl-log";
bool EndsWithItsProcess(const Trace& trace);

// The Inspector drops records anywhere, and other ones on each rank.
bool IsSample(const Trace& trace);

// A reader's note, after which a mismatch may as well be its own doing.
inline constexpr std::string_view kGroupsGuessed =
    "The job has subgroups, but some calls do not say which group they are on, as with gloo, and "
    "are taken to be on the whole job. Flight Recorder dumps name each call's group.";
bool GroupsWereGuessed(const Trace& trace);

// A selection's notes, after which a pass is no whole number of steps.
inline constexpr std::string_view kStepWasCut =
    "--max-ops ends within a step, so no time is given for a step.";
inline constexpr std::string_view kHolesRemain =
    "The trace has starts but no durations, so a paced run keeps the time of the calls that were "
    "left out between others, and no time is given for a step.";
bool HasWholeSteps(const Trace& trace);

// From a rank's first recorded start to its last recorded end. Without times it spans all time.
struct Window {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};
Window WindowOf(const RankTrace& rank);

// One rank's calls, less the first ones if they ended before the window, and the last ones if they
// began after it.
std::span<const CallRef> CallsWithin(const Trace& trace, std::span<const CallRef> calls,
                                     Window window);

}  // namespace commreplay
