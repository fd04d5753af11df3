#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"

// The work around a rank's calls, as a graph of activities:
//
//   host thread     [ launch ][ launch ][ launch ]. . . . . . . . . . . . [ next step
//                            \         \         \                       /
//   compute stream            [ kernel    ]       . . . . . . .[ kernel ]
//                                          \                  /
//   NCCL stream                             [ all_reduce     ]
//
// The graph holds durations and lags, not starts. With its own durations it plays back as it was
// recorded; with other times for the calls, it gives the step on another network.
namespace commreplay {

enum class WorkKind : uint8_t {
  kHost,     // A host thread runs: Python, launches, loading data. Its waits are not activities.
  kCompute,  // A kernel that is not communication, an operator of a CPU job, or a stated gap.
  kCopy,     // A copy or a memset.
  kCall,     // The nth such activity is the rank's nth call.
  kFixedCommunication,  // Communication that is no call of the trace, and keeps its recorded time.
};

// How the work is known.
enum class WorkSource : uint8_t {
  kInferred,  // From the times between calls, all taken for compute.
  kStated,    // The source gives compute times, but no timeline.
  kCpuProfile,
  kGpuProfile,
};

inline bool HasTimeline(WorkSource source) {
  return source == WorkSource::kCpuProfile || source == WorkSource::kGpuProfile;
}

using ActivityId = int32_t;
inline constexpr ActivityId kStartOfWork = -1;

// An activity starts no sooner than `lag_ns` after `on` has ended. A lag is the latency of a launch
// or of a wait. It is negative where the profiler stamped the two the wrong way round.
struct Dependency {
  ActivityId on = kStartOfWork;
  int64_t lag_ns = 0;

  friend bool operator==(const Dependency&, const Dependency&) = default;
};

struct Activity {
  WorkKind kind = WorkKind::kHost;
  int16_t lane = 0;     // Into WorkGraph::lanes. Only dependencies order the work; lanes show it.
  int32_t label = 0;    // Into WorkGraph::labels: what ran or, for a call, its call site.
  Maybe<int32_t> step;  // The step that issued it, if all of that step is in the graph.
  int32_t end_dependency = 0;  // Its dependencies follow those of the activity before it.
  int64_t duration_ns = 0;     // For a call, as recorded, or 0.
  // For a call: how long it waits for ranks that were not recorded, before the transfer that a run
  // prices or measures. Set just before a paced run, and never stored.
  int64_t unseen_wait_ns = 0;

  friend bool operator==(const Activity&, const Activity&) = default;
};

// A parameter's gradient, which a data-parallel job can reduce once `after` has ended.
struct Gradient {
  ActivityId after = 0;
  int64_t bytes = 0;

  friend bool operator==(const Gradient&, const Gradient&) = default;
};

struct WorkGraph {
  WorkSource source = WorkSource::kStated;
  std::string gpu_model;  // Whose speed the durations are. May be empty.

  // Each depends only on earlier ones, and one without dependencies starts at the origin. As calls
  // stand in program order, a schedule's proof against deadlock holds for its work too.
  std::vector<Activity> activities;
  std::vector<Dependency> dependencies;
  std::vector<Gradient> gradients;         // In the order in which they were ready.
  std::vector<std::string> lanes = {""};   // The names of host threads and GPU streams.
  std::vector<std::string> labels = {""};  // The first is empty.

  friend bool operator==(const WorkGraph&, const WorkGraph&) = default;
};

std::string_view Name(WorkKind kind);
std::string_view Name(WorkSource source);

inline std::span<const Dependency> DependenciesOf(const WorkGraph& graph, ActivityId id) {
  const int32_t first = id == 0 ? 0 : graph.activities[id - 1].end_dependency;
  return std::span(graph.dependencies).subspan(first, graph.activities[id].end_dependency - first);
}

ActivityId AddActivity(WorkGraph& graph, Activity activity, std::span<const Dependency> after);

// By call.
std::vector<ActivityId> CallActivities(const WorkGraph& graph);

// Throws an Error unless the graph keeps to all of the above, for a program of so many calls.
void Validate(const WorkGraph& graph, int64_t calls);

}  // namespace commreplay
