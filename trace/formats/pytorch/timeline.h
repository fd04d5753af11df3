#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/call.h"
#include "trace/compute/profile/profile_work.h"
#include "trace/formats/common/cuda_names.h"
#include "trace/formats/common/other_libraries.h"
#include "trace/formats/pytorch/event_fields.h"
#include "trace/json/value.h"

namespace commreplay {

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

// A kernel that communicates.
struct Kernel {
  CallFields fields;
  CallTime time;
  Maybe<int32_t> stream;
  std::optional<Extent> launch;
  Maybe<int64_t> correlation;  // Rises from launch to launch.
  Maybe<int64_t> external_id;
  Maybe<int32_t> activity;  // An index into ProfileWork::device.
};

// An operator such as vllm::all_reduce or symm_mem::fused_all_gather_matmul.
struct LibraryOperator {
  Traffic traffic;
  Extent extent;
  bool bypasses_nccl = false;  // Otherwise it may hand the call to torch.distributed.
  bool may_only_copy = false;
  Dtype dtype = Dtype::kUnknown;
  Maybe<int64_t> in_elements;
};

// From one GPU's memory to another's, or to its own.
struct DeviceCopy {
  int32_t activity = 0;
  bool is_between_gpus = false;
  Maybe<int64_t> bytes;
};

// The regions that can say where in the program a call was made, besides annotations.
struct CallSites {
  std::vector<Region> functions;  // The user's own.
  std::vector<Region> modules;
  std::vector<Region> gradient_hooks;
};

// One rank's events, in any order.
struct Timeline {
  std::vector<HostEvent> events;
  std::vector<Annotation> annotations;
  std::vector<Kernel> kernels;  // NCCL's.
  std::vector<Kernel> other_kernels;
  std::vector<LibraryOperator> library_operators;
  std::vector<DeviceCopy> copies;
  std::map<GroupFields, int32_t> groups;  // With the values that CallFields::group takes.
  Maybe<int64_t> main_thread;
  ProfileWork work;
  CallSites sites;
  bool counts_nanoseconds = false;
};

// The thread of the steps, or else the one that the timeline names.
Maybe<int64_t> MainThread(const Timeline& timeline);

// The event's fields, with its group entered in the timeline.
CallFields EnterGroup(Timeline& timeline, ParsedEvent event);

HostEvent& AddEvent(Timeline& timeline, ParsedEvent event);

// From microseconds, as both formats give them. Unknown unless the kernel was timed: one that the
// profiler lost has a duration of zero.
CallTime KernelTime(Maybe<double> start_us, Maybe<double> duration_us);

// A stream among an event's arguments.
Maybe<int32_t> StreamOf(JsonValue args, std::string_view key = "stream");

// An Error if the time is impossible.
int64_t Nanoseconds(double time_us);

}  // namespace commreplay
