#include <algorithm>
#include <map>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/formats/pytorch/flight_recorder/dump.h"

namespace commreplay {
namespace {

// One member's collectives on a group, in order.
struct Member {
  std::vector<Call*> calls;
  bool is_whole = false;  // Its dump has lost no earlier call.
};

int64_t NumberOf(const Call* call) { return call->sequence.value_or(0); }

// Whether the members have the same numbers in the stretch that all their dumps cover, as they do
// where all ranks run one program.
bool NumbersAgree(std::span<const Member> members) {
  int64_t first = NumberOf(members.front().calls.front());
  int64_t last = NumberOf(members.front().calls.back());
  for (const Member& member : members) {
    first = std::max(first, NumberOf(member.calls.front()));
    last = std::min(last, NumberOf(member.calls.back()));
  }
  const auto numbers_of = [&](const Member& member) {
    std::vector<int64_t> numbers;
    for (const Call* call : member.calls) {
      if (NumberOf(call) >= first && NumberOf(call) <= last) numbers.push_back(NumberOf(call));
    }
    return numbers;
  };
  const std::vector<int64_t> numbers = numbers_of(members.front());
  return !numbers.empty() && std::ranges::all_of(members, [&](const Member& member) {
    return numbers_of(member) == numbers;
  });
}

// From 1. Returns the last number.
int64_t CountFromStart(const Member& member) {
  int64_t number = 0;
  Maybe<int64_t> previous;
  for (Call* call : member.calls) {
    if (std::exchange(previous, call->sequence) != call->sequence) ++number;
    call->sequence = number;
  }
  return number;
}

void CountFromEnd(std::span<const Member> members) {
  std::vector<int64_t> counts;
  for (const Member& member : members) counts.push_back(CountFromStart(member));
  const int64_t most = std::ranges::max(counts);
  for (size_t index = 0; index < members.size(); ++index) {
    for (Call* call : members[index].calls) call->sequence = NumberOf(call) + most - counts[index];
  }
}

}  // namespace

void NumberTorchcommsCalls(std::span<Dump> dumps, Notes& notes) {
  std::map<std::pair<std::string, std::vector<int32_t>>, std::vector<Member>> groups;
  for (Dump& dump : dumps) {
    if (!dump.is_torchcomms) continue;
    std::map<int32_t, Member> by_slot;
    for (Call& call : dump.recording.program.calls) {
      if (!IsPointToPoint(call.op)) by_slot[call.group_slot].calls.push_back(&call);
    }
    for (auto& [slot, member] : by_slot) {
      member.is_whole = dump.begins_at_first_call;
      const auto& group = dump.recording.groups[slot];
      groups[{group.name, group.members}].push_back(std::move(member));
    }
  }
  for (const auto& [group, members] : groups) {
    if (std::ranges::all_of(members, &Member::is_whole)) {
      for (const Member& member : members) CountFromStart(member);
    } else if (!NumbersAgree(members)) {
      CountFromEnd(members);
      notes.Add(
          NoteId::kDumpsAlignedAtEnd,
          "torchcomms does not number a group's calls, and the dumps lack the first ones, so "
          "the members' last calls are taken to be one operation. A larger buffer avoids this.");
    }
  }
}

}  // namespace commreplay
