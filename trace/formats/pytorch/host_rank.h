#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/formats/common/other_libraries.h"
#include "trace/formats/common/recording.h"
#include "trace/formats/pytorch/timeline.h"

namespace commreplay {

// A call, built from its events and its kernels.
struct HostCall {
  CallFields fields;
  Extent extent;
  Maybe<int64_t> record_id;
  bool on_gpu = false;
  bool seen_on_host = true;     // Else the extent is its kernel's start.
  bool annotated = false;       // The back end's annotation was found.
  bool launched = false;        // Its kernel was found.
  bool begins_capture = false;  // Other than the first.

  CallTime time;
  CallPlace place;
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

// From the first work in a profile to the last.
struct Window {
  Maybe<int64_t> start_ns;
  Maybe<int64_t> end_ns;
  Maybe<int32_t> last_step;
};

// One rank of a profile or of an execution trace.
struct HostRank {
  std::string path;
  Maybe<int32_t> rank;
  Maybe<int32_t> world_size;
  std::string host;
  std::string nccl_version;
  Maybe<int64_t> process_id;
  Maybe<int64_t> time_origin_ns;
  std::vector<Group> declared_groups;
  std::map<int64_t, std::string> names_of_handles;
  Window window;
  bool is_from_merged_file = false;

  std::vector<HostCall> calls;  // In order of issue. Each has an op.
  std::vector<HostEvent> waits;
  std::vector<GroupFields> groups;  // By CallFields::group.
  BlockTree blocks;
  Timing timing = Timing::kNone;
  std::vector<Traffic> other_traffic;  // Each kernel, copy or operator that is no part of a call.
  ProfileWork work;
  Notes notes;
};

// Old profiles' times are Unix times already. Later ones count from an origin.
inline int64_t UnixTimeNs(const HostRank& rank, int64_t time_ns) {
  constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
  return time_ns < kYear2001Ns ? time_ns + rank.time_origin_ns.value_or(0) : time_ns;
}

// The stages from a timeline to a recording, in order.

// Joins events and kernels into calls. Fills the lower half of a HostRank.
HostRank BuildCalls(Timeline timeline);

// For BuildCalls: gives the calls their kernels, and finds those that were launched together.
// Returns NCCL's kernels that belong to no call.
std::vector<const Kernel*> AttachKernels(const Timeline& timeline, HostRank& rank);
void AddKernel(HostCall& call, const Kernel& kernel, Maybe<int32_t> compute_stream);
void NoteEarlyKernel(Notes& notes);

// For BuildCalls: makes calls of those kernels, and of other libraries' kernels and copies.
void AddCallsOfKernels(Timeline& timeline, std::vector<const Kernel*> kernels, HostRank& rank);

// Both lists keep their order, and coalesced calls stay together.
void InsertCalls(std::vector<HostCall> more, std::vector<HostCall>& calls,
                 Maybe<int64_t> (*time_of)(const HostCall&));

// For BuildCalls: sets each call's step and block.
void AssignRegions(Timeline& timeline, HostRank& rank);

// For BuildCalls, on a profile: sets when and where in the program each call was made.
void PlaceCalls(const Timeline& timeline, HostRank& rank);

// For BuildCalls, on a profile: sets when each call was awaited, where that was recorded.
void MarkAwaited(HostRank& rank);

RankRecording ToRecording(HostRank rank, Notes& notes);

// For ToRecording: adds the groups to the recording, and returns each call's slot.
std::vector<int32_t> AssignGroups(const HostRank& rank, RankRecording& recording, Notes& notes);

// For ToRecording: sets `wait_after`, and `coalesced` where only waits and times show it.
void PlaceWaits(const HostRank& rank, std::vector<Call>& calls, Notes& notes);

// The caller's rank in the job, if a call gives its position in a group of known members.
Maybe<int32_t> RankFromCalls(const HostRank& rank);

}  // namespace commreplay
