#include "trace/match/members.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/match/agree.h"

namespace commreplay {
namespace {

bool LacksPeer(const Call& call) { return IsPointToPoint(call.op) && !call.peer; }

bool Uses(const Trace& trace, const RankTrace& rank, int32_t slot) {
  const std::span<const Call> calls = CallsOf(trace, rank);
  return std::any_of(calls.begin(), calls.end(),
                     [&](const Call& call) { return call.group_slot == slot; });
}

// The widest spacing at which one group can hold all of `users`, or else 1.
int32_t StrideThatHolds(std::span<const int32_t> users, int32_t size, int32_t world_size) {
  int32_t gap = 0;
  for (const int32_t user : users) gap = std::gcd(gap, user - users.front());
  for (int32_t stride = std::min(gap, world_size / size); stride > 1; --stride) {
    const int32_t block = stride * size;
    if (gap % stride == 0 && world_size % block == 0 &&
        users.front() / block == users.back() / block) {
      return stride;
    }
  }
  return 1;
}

using NameAndSize = std::pair<std::string, int32_t>;

std::map<NameAndSize, int32_t> AssumeStrides(const Trace& trace) {
  std::map<NameAndSize, std::vector<int32_t>> users;
  for (const RankTrace& rank : trace.ranks) {
    for (const GroupId id : rank.groups) {
      const Group& group = trace.groups[id];
      if (group.members.empty() && group.size)
        users[{group.name, *group.size}].push_back(rank.rank);
    }
  }
  std::map<NameAndSize, int32_t> strides;
  for (const auto& [key, ranks] : users) {
    strides[key] = key.first.empty() ? 1 : StrideThatHolds(ranks, key.second, trace.world_size);
  }
  return strides;
}

Group AssumedGroup(const Group& group, int32_t rank, int32_t stride, int32_t world_size) {
  const int32_t block = stride * *group.size;
  const int32_t block_start = rank - rank % block;
  if (block_start + block > world_size) {
    throw Error(
        "the members of rank {}'s {} were not recorded, and a job of {} does not divide "
        "into such groups; give the files of all its members",
        rank, Describe(group), Plural(world_size, "rank"));
  }
  return StridedGroup(group.name, block_start + rank % stride, stride, *group.size);
}

void AssumePeers(Trace& trace, int32_t rank_index) {
  RankTrace& rank = trace.ranks[rank_index];
  const std::span<const Call> calls = CallsOf(trace, rank);
  const int64_t lacking = std::count_if(calls.begin(), calls.end(), LacksPeer);
  if (lacking == 0) return;
  Program program = trace.programs[rank.program];
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    if (!LacksPeer(calls[index])) continue;
    const Group& group = GroupOf(trace, rank, calls[index]);
    if (group.size != 2) {
      throw Error(
          "{}: its peer was not recorded, and could be any member of {}; use --ops to "
          "leave sends and receives out",
          DescribeCall(trace, {rank_index, index}), Describe(group));
    }
    program.calls[index].peer = 1 - *PositionInGroup(group, rank.rank);
  }
  rank.program = static_cast<int32_t>(trace.programs.size());
  trace.programs.push_back(std::move(program));
  trace.notes.Add(
      NoteId::kPeerAssumed,
      "In a group of two, a send or receive without a recorded peer has the other rank.", lacking);
}

}  // namespace

bool LacksMembersOrPeers(const Trace& trace) {
  return std::any_of(trace.groups.begin(), trace.groups.end(),
                     [](const Group& group) { return group.members.empty(); }) ||
         std::any_of(trace.programs.begin(), trace.programs.end(), [](const Program& program) {
           return std::any_of(program.calls.begin(), program.calls.end(), LacksPeer);
         });
}

void AssumeMembers(Trace& trace) {
  const std::map<NameAndSize, int32_t> strides = AssumeStrides(trace);
  std::map<std::pair<NameAndSize, int32_t>, GroupId> id_by_first_member;
  for (RankTrace& rank : trace.ranks) {
    for (int32_t slot = 0; slot < std::ssize(rank.groups); ++slot) {
      const Group& group = trace.groups[rank.groups[slot]];
      if (!group.members.empty()) continue;
      auto id = static_cast<GroupId>(trace.groups.size());
      if (!Uses(trace, rank, slot)) {
        trace.groups.push_back(StridedGroup(group.name, rank.rank, 1, 1));
      } else if (!group.size) {
        throw Error(
            "the trace does not say how many ranks took part in rank {}'s calls; "
            "pass --ranks N",
            rank.rank);
      } else {
        const NameAndSize key{group.name, *group.size};
        Group assumed = AssumedGroup(group, rank.rank, strides.at(key), trace.world_size);
        const auto [known, is_new] = id_by_first_member.try_emplace({key, assumed.members[0]}, id);
        if (is_new || std::count(rank.groups.begin(), rank.groups.end(), known->second) > 0) {
          trace.groups.push_back(std::move(assumed));
        } else {
          id = known->second;
        }
      }
      rank.groups[slot] = id;
    }
  }
  trace.notes.Add(NoteId::kMembersAssumed,
                  "Groups whose members were not recorded are taken to be evenly spaced ranks, "
                  "and neighbours unless the recorded ranks show otherwise.",
                  std::ssize(id_by_first_member));
}

void AssumeMembersAndPeers(Trace& trace) {
  if (!LacksMembersOrPeers(trace)) return;
  AssumeMembers(trace);
  for (int32_t rank_index = 0; rank_index < std::ssize(trace.ranks); ++rank_index) {
    AssumePeers(trace, rank_index);
  }
  Compact(trace);
}

}  // namespace commreplay
