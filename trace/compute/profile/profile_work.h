#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "trace/base/maybe.h"
#include "trace/call.h"
#include "trace/work.h"

// What a profile shows of a rank's work, before it becomes a graph.
namespace commreplay {

// Where and when something ran on the host. A profile counts in nanoseconds; an execution trace has
// no clock, and counts in ticks.
struct Extent {
  int64_t thread = 0;
  int64_t start = 0;
  int64_t end = 0;
};

// An index into ProfileWork::names.
using NameId = int32_t;

struct Region {
  Extent extent;
  NameId name = 0;
};

// A call of CUDA's or HIP's API.
struct RuntimeCall {
  enum class Kind : uint8_t {
    kOther,  // The launch of a kernel, among others.
    kGraphLaunch,
    kCopy,
    kBlockingCopy,
    kStreamWait,  // Holds back a stream, not the host.
    kStreamSync,
    kDeviceSync,
    kOtherSync,  // For an event, or before memory is freed.
  };

  Kind kind = Kind::kOther;
  Extent extent;
  int64_t correlation = 0;
};

// A kernel, a copy or a memset. The kernels of calls are kFixedCommunication too.
struct DeviceActivity {
  WorkKind kind = WorkKind::kCompute;
  NameId name = 0;
  int32_t stream = 0;
  Maybe<int32_t> launch;  // An index into ProfileWork::runtime_calls.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

// What a wait was for, as the optional "cuda_sync" events state it.
struct StatedWait {
  int64_t made_ns = 0;    // The start of its runtime call.
  Maybe<int32_t> stream;  // That waits. Unknown if the host does.
  int32_t awaited_stream = 0;
  int64_t awaited_until_ns = 0;  // It is for what that stream had been given before this.
};

struct CpuOperator {
  enum class Kind : uint8_t { kOther, kAten, kBackward };

  Extent extent;
  NameId name = 0;
  Kind kind = Kind::kOther;
};

struct WholeStep {
  int32_t number = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

struct ReadyGradient {
  int64_t ready_ns = 0;
  int64_t bytes = 0;
};

struct ProfileWork {
  std::string gpu_model;
  Maybe<int64_t> main_thread;
  Maybe<int32_t> compute_stream;  // The one with the most kernels. Unknown on CPUs.
  std::vector<std::string> names = {""};

  std::vector<RuntimeCall> runtime_calls;
  std::vector<DeviceActivity> device;  // Only what was timed.
  std::vector<StatedWait> stated_waits;
  std::vector<CpuOperator> operators;  // Only without a GPU.
  std::vector<Region> annotations;     // Garbage collections too, but not steps.
  std::vector<WholeStep> steps;        // In order.
  std::vector<ReadyGradient> gradients;
};

// A call's place in the work, on the profile's clock.
struct CallPlace {
  Maybe<int64_t> thread;  // Unknown, like the times below, unless the host's side was recorded.
  Maybe<int64_t> issued_ns;
  Maybe<int64_t> returned_ns;
  Maybe<int64_t> awaited_ns;       // When the host said that it needs the result, if it did.
  bool reduces_gradients = false;  // It was made as a gradient became ready, as DDP's are.
  NameId site = 0;
  std::vector<int32_t> activities;  // Indexes into ProfileWork::device.
};

// A call of the program, with all that the graph needs of it.
struct PlacedCall {
  Call call;
  CallTime time;
  CallPlace place;
};

// When the host had handed over a call that runs on CPUs. Unknown if that was not seen.
Maybe<int64_t> HandedOverNs(const CallPlace& place, const CallTime& time);

// The threads that take turns to run the job. Others, which load data, only add their launches.
std::set<int64_t> TrainingThreads(const ProfileWork& work);

// Where a later capture's indexes and times go when it is appended to an earlier one.
struct CaptureShift {
  int64_t time_ns = 0;
  NameId names = 0;
  int32_t activities = 0;
};

CaptureShift Append(ProfileWork& work, ProfileWork later, int64_t shift_ns);
void Shift(CallPlace& place, const CaptureShift& shift);

// Of the recording's steps, those that it did not cut.
std::vector<WholeStep> KeepWholeSteps(std::vector<WholeStep> steps, const ProfileWork& work);

Maybe<int32_t> StepAt(const ProfileWork& work, int64_t time_ns);

// The operators of these threads that are inside no other, in order.
std::vector<CpuOperator> OutermostOperators(const ProfileWork& work,
                                            const std::set<int64_t>& threads);

// The innermost of some regions at each moment, whatever their threads.
class Innermost {
 public:
  explicit Innermost(std::vector<Region> regions);

  // 0 outside all of them.
  [[nodiscard]] NameId At(int64_t time_ns) const;
  // The moments at which that may change, in order.
  [[nodiscard]] std::span<const int64_t> borders_ns() const { return borders_ns_; }

 private:
  std::vector<int64_t> borders_ns_;
  std::vector<NameId> names_;  // From each border on.
};

}  // namespace commreplay
