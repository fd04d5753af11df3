#include "trace/formats/common/members.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

std::vector<int32_t> SortedDivisors(int32_t number) {
  std::vector<int32_t> divisors;
  for (int32_t divisor = 1; divisor <= number / divisor; ++divisor) {
    if (number % divisor != 0) continue;
    divisors.push_back(divisor);
    if (divisor != number / divisor) divisors.push_back(number / divisor);
  }
  std::ranges::sort(divisors);
  return divisors;
}

// All ranks' uses of one name and size.
struct Uses {
  std::vector<RankInGroup> users;
  std::vector<Group*> groups;  // One for each user.
  GroupHints hints;
};

// A group with a unique name and no size has at least the ranks that use the name.
void FindFromUsers(const Uses& uses, int32_t job_size, bool all_ranks_present) {
  const auto users = static_cast<int32_t>(uses.users.size());
  const int32_t size = uses.hints.is_whole_job ? job_size : std::max(users, uses.hints.least_size);
  std::vector<int32_t> members;
  if (all_ranks_present && size == users && size < job_size) {
    for (const RankInGroup& user : uses.users) members.push_back(user.rank);
    std::ranges::sort(members);
  }
  for (Group* group : uses.groups) {
    group->size = size;
    group->members = members;
  }
}

// Empty unless each position has exactly one user.
std::vector<int32_t> MembersByPosition(std::span<const RankInGroup> users, int32_t size) {
  if (std::ssize(users) != size) return {};
  std::vector<int32_t> members(size, -1);
  for (const RankInGroup& user : users) {
    if (*user.position < size) members[*user.position] = user.rank;
  }
  return std::ranges::count(members, -1) == 0 ? members : std::vector<int32_t>();
}

void FindFromPositions(const Uses& uses, int32_t size, int32_t job_size, Notes& notes) {
  const bool in_rank_order = std::ranges::all_of(
      uses.users, [](const RankInGroup& user) { return user.position == user.rank; });
  // The size says it all, and thousands of ranks need not each hold a list.
  if (size == 1 || (size == job_size && in_rank_order)) return;
  if (const std::vector<int32_t> members = MembersByPosition(uses.users, size); !members.empty()) {
    for (Group* group : uses.groups) group->members = members;
    return;
  }
  // Left without members, a group is run as neighbours, and reported without a stride.
  const Maybe<int32_t> stride = GuessStride(uses.users, uses.hints.name_is_unique, size, job_size);
  if (!stride) return;
  for (size_t index = 0; index < uses.users.size(); ++index) {
    const int32_t first = FirstMember(uses.users[index].rank, *stride, size);
    uses.groups[index]->members = StridedGroup("", first, *stride, size).members;
  }
  notes.Add(NoteId::kMembersAssumed,
            "Groups whose members were not all recorded are taken to be evenly spaced ranks that "
            "fit the recorded positions.");
}

}  // namespace

Maybe<int32_t> GuessStride(std::span<const RankInGroup> users, bool in_one_group,
                           int32_t group_size, int32_t job_size) {
  if (job_size % group_size != 0) return {};
  std::vector<int32_t> strides = SortedDivisors(job_size / group_size);
  std::erase_if(strides, [&](int32_t stride) {
    const int32_t common_first = FirstMember(users.front().rank, stride, group_size);
    return std::ranges::any_of(users, [&](const RankInGroup& user) {
      const int32_t first = FirstMember(user.rank, stride, group_size);
      return (in_one_group && first != common_first) ||
             (user.position && user.position != (user.rank - first) / stride);
    });
  });
  if (strides.empty()) return {};
  if (users.front().position) {
    return strides.size() > 1 && strides.front() == 1 ? Maybe<int32_t>() : strides.front();
  }
  const bool has_several_ranks = users.front().rank != users.back().rank;
  return in_one_group && has_several_ranks ? strides.back() : Maybe<int32_t>();
}

int32_t FirstMember(int32_t rank, int32_t stride, int32_t group_size) {
  return rank - rank / stride % group_size * stride;
}

void ResolveMembers(Recording& recording, int32_t job_size) {
  std::map<std::pair<std::string_view, int32_t>, Uses> by_name_and_size;
  for (RankRecording& file : recording.ranks) {
    for (size_t slot = 0; slot < file.hints.size(); ++slot) {
      Group& group = file.groups[slot];
      const GroupHints& hints = file.hints[slot];
      const bool has_hint = group.size ? hints.position.has_value() : hints.name_is_unique;
      if (!group.members.empty() || !has_hint) continue;
      Uses& uses = by_name_and_size[{group.name, group.size.value_or(0)}];
      uses.users.push_back({*file.rank, hints.position});
      uses.groups.push_back(&group);
      uses.hints = {.is_whole_job = uses.hints.is_whole_job || hints.is_whole_job,
                    .name_is_unique = hints.name_is_unique,
                    .least_size = std::max(uses.hints.least_size, hints.least_size)};
    }
  }
  for (const auto& [key, uses] : by_name_and_size) {
    if (const int32_t size = key.second; size > 0) {
      FindFromPositions(uses, size, job_size, recording.notes);
      continue;
    }
    FindFromUsers(uses, job_size, std::ssize(recording.ranks) == job_size);
    recording.notes.Add(NoteId::kMembersFromUsers,
                        "Groups whose members are not listed are taken to have the ranks that use "
                        "them, or as many as their buffers show.");
  }
}

}  // namespace commreplay
