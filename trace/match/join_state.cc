#include "trace/match/join_state.h"

#include <algorithm>

#include "trace/edit.h"

namespace commreplay {

JoinState::JoinState(Joined& joined)
    : joined_(joined),
      trace_(joined.matched.trace),
      folding_(joined.matched.folding()),
      users_by_group_(trace_.groups.size()) {
  const std::vector<RankClass> classes = RankClasses(folding_, trace_.ranks.size());
  int64_t calls = 0;
  for (const RankClass& one : classes) {
    calls += std::ssize(CallsOf(trace_, trace_.ranks[one.rank_index]));
  }
  RequireRoomForCalls(calls);
  joined.matched.members.reserve(calls);
  for (const RankClass& one : classes) {
    const RankTrace& rank = trace_.ranks[one.rank_index];
    joined.matched.operation_of.rows.emplace_back(CallsOf(trace_, rank).size());
  }
  for (const Program& program : trace_.programs) programs_.push_back(CallsBySlot(program));
  for (int32_t index = 0; index < std::ssize(trace_.ranks); ++index) {
    const RankTrace& rank = trace_.ranks[index];
    const std::vector<SlotCalls>& slots = programs_[rank.program].slots;
    for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
      if (!IsJoined(rank.groups[slot])) continue;
      users_by_group_[rank.groups[slot]].push_back(
          {index, slot < slots.size() ? &slots[slot] : &no_calls_});
    }
  }
}

bool JoinState::IsJoined(GroupId group) const {
  return folding_ == nullptr || folding_->groups.first[folding_->groups.of[group]] == group;
}

size_t JoinState::CountMembers(GroupId group) const {
  return folding_ == nullptr ? trace_.groups[group].members.size()
                             : folding_->stand_ins[folding_->groups.of[group]].size();
}

JoinState::ProgramCalls JoinState::CallsBySlot(const Program& program) {
  std::vector<SlotCalls> slots;
  StepWindow steps;
  for (int32_t index = 0; index < std::ssize(program.calls); ++index) {
    const Call& call = program.calls[index];
    if (call.step) steps = {std::min(steps.first, *call.step), std::max(steps.last, *call.step)};
    if (call.group_slot >= std::ssize(slots)) slots.resize(call.group_slot + 1);
    SlotCalls& slot = slots[call.group_slot];
    if (IsPointToPoint(call.op)) {
      slot.transfers.push_back(index);
      continue;
    }
    slot.sequenced = slot.sequenced && call.sequence &&
                     (slot.collectives.empty() ||
                      *program.calls[slot.collectives.back()].sequence <= *call.sequence);
    slot.collectives.push_back(index);
  }
  return {std::move(slots), steps};
}

const SlotCalls* JoinState::CallsOn(GroupId group, int32_t rank_index) const {
  const std::vector<GroupUser>& users = users_by_group_[group];
  const auto user = std::ranges::lower_bound(users, rank_index, {}, &GroupUser::rank_index);
  return user != users.end() && user->rank_index == rank_index ? user->calls : &no_calls_;
}

std::vector<RecordedMember> JoinState::RecordedMembers(GroupId group) const {
  const std::vector<int32_t>& ranks = trace_.groups[group].members;
  std::vector<RecordedMember> members;
  if (folding_ != nullptr) {
    if (!IsJoined(group)) return members;
    for (const StandIn& one : folding_->stand_ins[folding_->groups.of[group]]) {
      members.push_back({ranks[one.position], one.position, CallsOn(group, ranks[one.position])});
    }
    return members;
  }
  for (int32_t position = 0; position < std::ssize(ranks); ++position) {
    if (const Maybe<int32_t> index = IndexOfRank(trace_, ranks[position])) {
      members.push_back({*index, position, CallsOn(group, *index)});
    }
  }
  if (ranks.empty()) {
    for (const GroupUser& user : users_by_group_[group]) {
      members.push_back({user.rank_index, {}, user.calls});
    }
  }
  return members;
}

StepWindow JoinState::StepsOf(int32_t rank_index) const {
  return programs_[trace_.ranks[rank_index].program].steps;
}

bool JoinState::StepsDiffer() const {
  return std::ranges::any_of(
      programs_, [&](const ProgramCalls& calls) { return calls.steps != programs_[0].steps; });
}

int64_t JoinState::CountFinished(std::span<const CallRef> calls) const {
  return std::ranges::count_if(
      calls, [&](CallRef call) { return !IsUnfinished(trace_, CallAt(trace_, call)); });
}

bool JoinState::KeepToCommonSteps(std::span<RankCalls> sides) {
  if (!NarrowToCommonSteps(trace_, sides)) return false;
  std::string& unshared = joined_.unshared_steps;
  if (unshared.empty()) unshared = DescribeUnsharedSteps(trace_, sides);
  return true;
}

void JoinState::AddOperation(GroupId group, std::span<const CallRef> calls, bool complete) {
  MatchedTrace& matched = joined_.matched;
  const auto id = static_cast<OperationId>(matched.operations.size());
  matched.operations.push_back({group, static_cast<int32_t>(matched.members.size()),
                                static_cast<int32_t>(calls.size()), complete});
  for (const CallRef call : calls) {
    matched.members.push_back(call);
    matched.operation_of.rows[ClassOfRank(folding_, call.rank_index)][call.call] = id;
  }
}

void JoinState::MarkIncompleteFrom(size_t first_operation) {
  for (Operation& operation : std::span(joined_.matched.operations).subspan(first_operation)) {
    operation.complete = false;
  }
}

void JoinState::AppendOperationsOf(std::span<const CallRef> calls,
                                   std::vector<OperationId>& operations) const {
  for (const CallRef call : calls) {
    operations.push_back(joined_.matched.operation_of[call.rank_index][call.call]);
  }
}

}  // namespace commreplay
