#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"
#include "trace/base/notes.h"
#include "trace/blocks.h"
#include "trace/call.h"
#include "trace/changes.h"
#include "trace/coverage.h"
#include "trace/group_role.h"
#include "trace/work.h"

namespace commreplay {

using GroupId = int32_t;

// A communicator. Two groups may have the same members.
struct Group {
  std::string name;  // The source's own; may be empty.
  Maybe<int32_t> size;
  std::vector<int32_t> members;  // Ranks, by position in the group. Empty if not recorded.
  GroupRole role = GroupRole::kUnknown;

  friend bool operator==(const Group&, const Group&) = default;
};

struct RankTrace {
  int32_t rank = 0;
  int32_t program = 0;            // An index into Trace::programs.
  std::vector<GroupId> groups;    // By Call::group_slot.
  std::vector<CallTime> times;    // As recorded: one per call, or none. Starts share one origin.
  std::string host;               // May be empty.
  Maybe<int32_t> work;            // An index into Trace::work.
  Maybe<int64_t> work_origin_ns;  // When its work began, on the clock of the starts.

  friend bool operator==(const RankTrace&, const RankTrace&) = default;
};

// A call that PyTorch's watchdog gave up waiting for. The trace need not hold the call itself.
struct Timeout {
  int32_t rank = 0;
  std::string group;  // PyTorch's name for it, or empty.
  std::string op;     // As PyTorch spells it, such as "_ALLGATHER_BASE" or "COALESCED", or empty.
  Maybe<int64_t> sequence;
  Maybe<int64_t> in_elements;
  Maybe<int64_t> out_elements;
  Maybe<int64_t> limit_ms;

  friend bool operator==(const Timeout&, const Timeout&) = default;
};

enum class Clock : uint8_t { kNone, kHost, kDevice };

// Whether a token bound for two experts on one rank is sent twice or once.
enum class ExpertBasis : uint8_t { kUnknown, kPerAssignment, kRankDeduplicated };

struct Trace {
  // Where no source states it, the least that fits the ranks and groups.
  int32_t world_size = 0;
  // In rising order of rank. Ranks that were not recorded are absent.
  std::vector<RankTrace> ranks;
  std::vector<Program> programs;
  std::vector<WorkGraph> work;
  std::vector<Group> groups;
  BlockTree blocks;

  std::string format;  // What it was first read from, or "generated". Only for people to read.
  std::string nccl_version;  // Such as "2.27.3", or empty.
  Coverage coverage;
  Clock clock = Clock::kNone;
  ExpertBasis expert_basis = ExpertBasis::kUnknown;
  Notes notes;
  // A log may hold these and no call; the trace then has no ranks.
  std::vector<Timeout> timeouts;
  Changes changes;

  friend bool operator==(const Trace&, const Trace&) = default;
};

// The block of the calls that a snapshot saw issued but not ended.
inline constexpr std::string_view kUnfinishedBlock = "unfinished";

std::string_view Name(Clock clock);
std::string_view Name(ExpertBasis basis);

inline std::span<const Call> CallsOf(const Trace& trace, const RankTrace& rank) {
  return trace.programs[rank.program].calls;
}

inline const Group& GroupOf(const Trace& trace, const RankTrace& rank, const Call& call) {
  return trace.groups[rank.groups[call.group_slot]];
}

// The place of a rank in Trace::ranks, if it was recorded.
Maybe<int32_t> IndexOfRank(const Trace& trace, int32_t rank);

// Summed over ranks.
int64_t CountCalls(const Trace& trace);

// The earliest recorded start on any rank.
Maybe<int64_t> TraceStartNs(const Trace& trace);

bool IsUnfinished(const Trace& trace, const Call& call);
int64_t CountUnfinished(const Trace& trace);

Group StridedGroup(std::string name, int32_t first, int32_t stride, int32_t size);

// Takes constant time in an evenly spaced group.
Maybe<int32_t> PositionInGroup(const Group& group, int32_t rank);

// The distance between neighbouring members: 0 if it varies, 1 for a lone member, and unknown if
// the members are.
Maybe<int32_t> Stride(const Group& group);

// For messages: `group "7" (ranks 0-3)`.
std::string Describe(const Group& group);

// Makes ranks with equal programs or graphs share one, and drops what no rank uses.
void Compact(Trace& trace);

// Sixteen hex digits that identify the traffic: ops, sizes, types, groups and peers, but neither
// times nor names.
std::string Fingerprint(const Trace& trace);

// Throws an Error if an index is out of range, a value impossible or a limit passed. Whatever comes
// from a file goes through here; everything after may rely on it.
void Validate(const Trace& trace);

}  // namespace commreplay
