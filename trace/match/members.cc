#include "trace/match/members.h"

#include <algorithm>
#include <map>
#include <set>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/formats/common/members.h"
#include "trace/match/agree.h"

namespace commreplay {
namespace {

bool LacksPeer(const Call& call) { return IsPointToPoint(call.op) && !call.peer; }

using NameAndSize = std::pair<std::string, int32_t>;

std::map<NameAndSize, int32_t> AssumeStrides(const Trace& trace) {
  std::map<NameAndSize, std::vector<RankInGroup>> users;
  for (const RankTrace& rank : trace.ranks) {
    for (const GroupId id : rank.groups) {
      const Group& group = trace.groups[id];
      if (group.members.empty() && group.size) {
        users[{group.name, *group.size}].push_back({.rank = rank.rank});
      }
    }
  }
  std::map<NameAndSize, int32_t> strides;
  for (const auto& [key, ranks] : users) {
    const bool in_one_group = !key.first.empty();
    strides[key] = GuessStride(ranks, in_one_group, key.second, trace.world_size).value_or(1);
  }
  return strides;
}

// Gives the rank's groups their members. `ids` has those assumed so far, by their first member.
void AssumeMembersOf(RankTrace& rank, const std::map<NameAndSize, int32_t>& strides,
                     std::map<std::pair<NameAndSize, int32_t>, GroupId>& ids, Trace& trace) {
  const std::vector<bool> used = UsedSlots(trace.programs[rank.program], rank.groups.size());
  std::set<GroupId> taken;
  for (size_t slot = 0; slot < used.size(); ++slot) {
    const Group& group = trace.groups[rank.groups[slot]];
    if (!group.members.empty()) continue;
    const auto new_id = static_cast<GroupId>(trace.groups.size());
    rank.groups[slot] = new_id;
    if (!used[slot]) {
      trace.groups.push_back(StridedGroup(group.name, rank.rank, 1, 1));
      continue;
    }
    if (!group.size) {
      throw Error(
          "the trace does not say how many ranks took part in rank {}'s calls; pass --ranks N",
          rank.rank);
    }
    const NameAndSize key{group.name, *group.size};
    const int32_t stride = strides.at(key);
    const int32_t first = FirstMember(rank.rank, stride, *group.size);
    if (first + (*group.size - 1) * stride >= trace.world_size) {
      throw Error(
          "the members of rank {}'s {} were not recorded, and a job of {} does not divide "
          "into such groups; give the files of all its members",
          rank.rank, Describe(group), Plural(trace.world_size, "rank"));
    }
    // Two slots of one rank never become the same group.
    const GroupId known = ids.try_emplace({key, first}, new_id).first->second;
    if (taken.insert(known).second) rank.groups[slot] = known;
    if (rank.groups[slot] == new_id) {
      Group assumed = StridedGroup(group.name, first, stride, *group.size);
      assumed.role = group.role;
      trace.groups.push_back(std::move(assumed));
    }
  }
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
  for (RankTrace& rank : trace.ranks) AssumeMembersOf(rank, strides, id_by_first_member, trace);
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
