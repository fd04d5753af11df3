#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/call.h"
#include "trace/formats/pytorch/event_fields.h"
#include "trace/json/value.h"

namespace commreplay {

// Where and when something ran on the host. A profile counts in nanoseconds; an execution trace has
// no clock, and counts in ticks.
struct Extent {
  int64_t thread = 0;
  int64_t start = 0;
  int64_t end = 0;
};

struct HostEvent {
  Role role = Role::kOperator;
  CallFields fields;
  Extent extent;
  Maybe<int64_t> external_id;  // By which a kernel may refer to it.
  Maybe<int64_t> record_id;    // The same in a profile and an execution trace of one run.
};

inline constexpr std::string_view kStepPrefix = "ProfilerStep#";

// The N of "ProfilerStep#N".
Maybe<int32_t> StepInName(std::string_view name);

// A step, or a region that the program named.
struct Annotation {
  std::string name;
  Extent extent;
};

// A kernel of the communication library.
struct Kernel {
  CallFields fields;
  CallTime time;
  Maybe<int32_t> stream;
  std::optional<Extent> launch;
  Maybe<int64_t> correlation;  // Rises from launch to launch.
  Maybe<int64_t> external_id;
};

// Any other kernel.
struct ComputeKernel {
  Maybe<int64_t> correlation;
  Maybe<int64_t> launched_ns;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

// One rank's events, in any order.
struct Timeline {
  std::vector<HostEvent> events;
  std::vector<Annotation> annotations;
  std::vector<Kernel> kernels;
  std::map<GroupFields, int32_t> groups;  // With the values that CallFields::group takes.
  Maybe<int64_t> main_thread;
  Maybe<int32_t> compute_stream;
  std::vector<ComputeKernel> compute;  // The timed ones on that stream.
  bool counts_nanoseconds = false;
};

// The event's fields, with its group entered in the timeline.
CallFields EnterGroup(Timeline& timeline, ParsedEvent event);

HostEvent& AddEvent(Timeline& timeline, ParsedEvent event);

// Whether a kernel of this name is NCCL's or RCCL's.
bool IsLibraryKernel(std::string_view name);

// The fields in a kernel's name: the op at most, and not that of "SendRecv" or "Generic", which run
// any op. The type and the reduction in the name are often not the call's.
CallFields FieldsOfKernelName(std::string_view name);

// From microseconds, as both formats give them. Unknown unless the kernel was timed: one that the
// profiler lost has a duration of zero.
CallTime KernelTime(Maybe<double> start_us, Maybe<double> duration_us);

// The "stream" among a kernel's arguments.
Maybe<int32_t> StreamOf(JsonValue args);

// An Error if the time is impossible.
int64_t Nanoseconds(double time_us);

}  // namespace commreplay
