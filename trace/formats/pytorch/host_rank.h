#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/formats/common/recording.h"
#include "trace/formats/pytorch/timeline.h"

namespace commreplay {

// Where the compute stream was at the moments that matter to a call, on the clock of its time.
struct ComputeMarks {
  Maybe<int64_t> ready_ns;       // When it came to the call,
  Maybe<int64_t> wait_ns;        // and to the first wait after the call and before the next.
  Maybe<int64_t> busy_until_ns;  // The end of the compute that began before the call ended,
  Maybe<int64_t> refilled_ns;    // and when the host launched the kernel after that.
};

// A call with all that its events and its kernels say.
struct HostCall {
  CallFields fields;
  Extent extent;
  Maybe<int64_t> record_id;
  bool on_gpu = false;
  bool annotated = false;  // The back end's annotation was found.
  bool launched = false;   // Its kernel was found.

  CallTime time;
  ComputeMarks compute;
  Maybe<int32_t> stream;
  Maybe<int32_t> coalesced;
  Maybe<int32_t> step;
  BlockId block = kNoBlock;
  std::vector<CallFields> pieces;
};

enum class Timing : uint8_t {
  kNone,
  kEnqueue,  // How long the host took to queue a kernel, which says little about the kernel.
  kCpuWork,
  kKernels,
};

// One rank of a profile or of an execution trace.
struct HostRank {
  std::string path;
  Maybe<int32_t> rank;
  Maybe<int32_t> world_size;
  std::string host;
  Maybe<int64_t> process_id;
  Maybe<int64_t> time_origin_ns;
  std::vector<Group> declared_groups;
  std::map<int64_t, std::string> names_of_handles;

  std::vector<HostCall> calls;  // In order of issue. Each has an op.
  std::vector<HostEvent> waits;
  std::vector<GroupFields> groups;  // By CallFields::group.
  BlockTree blocks;
  Timing timing = Timing::kNone;
};

// The steps from a timeline to a recording, in order.

// Joins events and kernels into calls. Fills the lower half of a HostRank.
HostRank BuildCalls(Timeline timeline, Notes& notes);

// For BuildCalls: gives the calls their kernels, and finds those that were launched together.
// Where the host shows no call on the GPU, the kernels become the calls.
void AttachKernels(const Timeline& timeline, std::vector<HostCall>& calls, Notes& notes);

// For BuildCalls: sets each call's step and block.
void AssignRegions(Timeline& timeline, HostRank& rank);

// For BuildCalls: sets each call's `compute`, where the profile has the kernels to show it.
void MarkCompute(std::span<ComputeKernel> kernels, HostRank& rank);

RankRecording ToRecording(HostRank rank, Notes& notes);

// For ToRecording: adds the groups to the recording, and returns each call's slot.
std::vector<int32_t> AssignGroups(const HostRank& rank, RankRecording& recording, Notes& notes);

// For ToRecording: sets `wait_after`, and `coalesced` where only waits and times show a batch.
void PlaceWaits(const HostRank& rank, std::vector<Call>& calls, Notes& notes);

// For ToRecording: states the compute that the calls' own times would misplace.
void StateCompute(const HostRank& rank, Program& program);

// The caller's rank in the job, if a call gives its position in a group of known members.
Maybe<int32_t> RankFromCalls(const HostRank& rank);

}  // namespace commreplay
