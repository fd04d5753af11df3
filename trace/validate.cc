#include <algorithm>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"
#include "trace/trace.h"

namespace commreplay {
namespace {

bool IsWithin(int64_t value, int64_t least, int64_t most) {
  return value >= least && value <= most;
}

bool IsIndexOf(int64_t index, const auto& list) { return IsWithin(index, 0, std::ssize(list) - 1); }

// Returns the members in rising order, unless the group already has them so.
std::vector<int32_t> ValidateGroup(const Group& group, int32_t world_size) {
  if (group.size && !IsWithin(*group.size, 1, world_size)) {
    throw Error("{} does not fit a job of {}", Describe(group), Plural(world_size, "rank"));
  }
  if (group.members.empty()) return {};
  if (group.size.value_or(0) != std::ssize(group.members)) {
    throw Error("{} is said to have {}", Describe(group), Plural(group.size.value_or(0), "rank"));
  }
  std::vector<int32_t> copy;
  if (!std::ranges::is_sorted(group.members)) {
    copy = group.members;
    std::ranges::sort(copy);
  }
  const std::vector<int32_t>& sorted = copy.empty() ? group.members : copy;
  if (sorted.front() < 0 || sorted.back() >= world_size) {
    throw Error("{} has members outside the job's {}", Describe(group), Plural(world_size, "rank"));
  }
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) {
    throw Error("{} lists a member twice", Describe(group));
  }
  return copy;
}

// Takes constant time if the members are evenly spaced.
bool Holds(std::span<const int32_t> sorted, int32_t rank) {
  if (sorted.size() > 1) {
    const auto guess = static_cast<size_t>((rank - sorted[0]) / (sorted[1] - sorted[0]));
    if (guess < sorted.size() && sorted[guess] == rank) return true;
  }
  return std::ranges::binary_search(sorted, rank);
}

struct CheckedGroup {
  std::vector<int32_t> sorted_members;  // From ValidateGroup.
  int32_t latest_user = -1;
};

bool AreValidShares(const std::vector<int64_t>& shares, Maybe<int32_t> group_size) {
  int64_t total = 0;
  for (const int64_t bytes : shares) {
    if (!IsWithin(bytes, 0, kMaxMessageBytes - total)) return false;
    total += bytes;
  }
  return !shares.empty() && (!group_size || std::ssize(shares) == *group_size);
}

// What is wrong with the call, or null.
const char* FaultOf(const Call& call, const Program& program, std::span<const int32_t> slot_sizes,
                    BlockId blocks) {
  if (!IsIndexOf(call.group_slot, slot_sizes)) return "its group is not one of the rank's";
  const int32_t known_size = slot_sizes[call.group_slot];
  const int32_t last_position = (known_size > 0 ? known_size : kMaxRanks) - 1;
  if (!IsWithin(call.in_bytes.value_or(0), 0, kMaxMessageBytes) ||
      !IsWithin(call.out_bytes.value_or(0), 0, kMaxMessageBytes)) {
    return "its size is negative or past the limit of 16 TiB";
  }
  if (!IsWithin(call.peer.value_or(0), 0, last_position) ||
      !IsWithin(call.source.value_or(0), 0, last_position)) {
    return "its root or peer is not in its group";
  }
  if (!IsWithin(call.block, 0, blocks - 1)) return "its block does not exist";
  if (call.wait_after.value_or(0) < 0) return "it is waited for before it is issued";
  if (!call.splits) return nullptr;
  if (call.op != Op::kAllToAll || !IsIndexOf(*call.splits, program.splits)) {
    return "its splits do not exist";
  }
  const Splits& splits = program.splits[*call.splits];
  const Maybe<int32_t> size = known_size > 0 ? known_size : Maybe<int32_t>();
  if (!AreValidShares(splits.send_bytes, size) || !AreValidShares(splits.recv_bytes, size)) {
    return "its splits must give each member of its group a possible size";
  }
  return nullptr;
}

void ValidateTimes(const RankTrace& rank, size_t calls) {
  if (!rank.times.empty() && rank.times.size() != calls) {
    throw Error("rank {} has {} times for {} calls", rank.rank, rank.times.size(), calls);
  }
  if (!IsWithin(rank.work_origin_ns.value_or(0), -kMaxDurationNs, kLatestStartNs)) {
    throw Error("rank {}: its work starts at an impossible time", rank.rank);
  }
  for (const CallTime& time : rank.times) {
    if (!IsWithin(time.duration_ns.value_or(0), 0, kMaxDurationNs) ||
        !IsWithin(time.start_ns.value_or(0), -kMaxDurationNs, kLatestStartNs)) {
      throw Error("rank {}, call {}: its time is impossible", rank.rank, &time - rank.times.data());
    }
  }
}

// Gives the size of the group in each of the rank's slots, 0 where unknown.
void ValidateSlots(const Trace& trace, const RankTrace& rank, std::span<CheckedGroup> groups,
                   std::vector<int32_t>& sizes) {
  sizes.clear();
  for (const GroupId id : rank.groups) {
    if (!IsIndexOf(id, trace.groups)) throw Error("rank {} has no group {}", rank.rank, id);
    const Group& group = trace.groups[id];
    if (std::exchange(groups[id].latest_user, rank.rank) == rank.rank) {
      throw Error("rank {} lists {} twice", rank.rank, Describe(group));
    }
    const std::vector<int32_t>& sorted = groups[id].sorted_members;
    if (!group.members.empty() && !Holds(sorted.empty() ? group.members : sorted, rank.rank)) {
      throw Error("rank {} uses {} but is not a member", rank.rank, Describe(group));
    }
    sizes.push_back(group.size.value_or(0));
  }
}

void ValidateCalls(const Trace& trace, const RankTrace& rank, std::span<const int32_t> slot_sizes) {
  const Program& program = trace.programs[rank.program];
  if (program.calls.size() > kMaxCallsPerRank) {
    throw Error("rank {} has more than {} calls, the limit", rank.rank,
                FormatCount(kMaxCallsPerRank));
  }
  for (const Call& call : program.calls) {
    if (const char* fault = FaultOf(call, program, slot_sizes, trace.blocks.size())) {
      throw Error("rank {}, call {} ({}): {}", rank.rank, &call - program.calls.data(),
                  Name(call.op), fault);
    }
  }
}

void ValidateWork(const Trace& trace, const RankTrace& rank) {
  if (!IsIndexOf(*rank.work, trace.work)) throw Error("rank {}'s work does not exist", rank.rank);
  try {
    Validate(trace.work[*rank.work], std::ssize(CallsOf(trace, rank)));
  } catch (const Error& error) {
    throw Error("rank {}: {}", rank.rank, error.what());
  }
}

}  // namespace

void Validate(const Trace& trace) {
  if (!IsWithin(trace.world_size, 1, kMaxRanks)) {
    throw Error("a job cannot have {} ranks; the limit is {}", FormatCount(trace.world_size),
                FormatCount(kMaxRanks));
  }
  for (const Timeout& timeout : trace.timeouts) {
    if (!IsWithin(timeout.rank, 0, kMaxRanks - 1)) {
      throw Error("there cannot be a time-out on rank {}", timeout.rank);
    }
  }
  std::vector<CheckedGroup> groups;
  groups.reserve(trace.groups.size());
  for (const Group& group : trace.groups)
    groups.push_back({ValidateGroup(group, trace.world_size)});

  std::pair<int32_t, std::vector<int32_t>> use;  // A program, and the sizes of its groups.
  std::set<decltype(use)> checked_programs;
  std::set<std::pair<int32_t, size_t>> checked_work;  // With the number of calls.
  int32_t previous_rank = -1;
  for (const RankTrace& rank : trace.ranks) {
    if (!IsWithin(rank.rank, previous_rank + 1, trace.world_size - 1)) {
      throw Error("rank {} is repeated, out of order or outside the job's {}", rank.rank,
                  Plural(trace.world_size, "rank"));
    }
    previous_rank = rank.rank;
    if (!IsIndexOf(rank.program, trace.programs)) throw Error("rank {} has no program", rank.rank);
    ValidateTimes(rank, CallsOf(trace, rank).size());
    use.first = rank.program;
    ValidateSlots(trace, rank, groups, use.second);
    if (checked_programs.insert(use).second) ValidateCalls(trace, rank, use.second);
    if (rank.work && checked_work.insert({*rank.work, CallsOf(trace, rank).size()}).second) {
      ValidateWork(trace, rank);
    }
  }
  if (CountCalls(trace) > kMaxJobCalls) {
    throw Error("there are more than {} calls over all ranks, the limit",
                FormatCount(kMaxJobCalls));
  }
}

}  // namespace commreplay
