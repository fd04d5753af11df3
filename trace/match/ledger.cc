#include "trace/match/ledger.h"

#include <algorithm>

#include "trace/match/stall.h"

namespace commreplay {

Ledger::Ledger(Joined& joined)
    : joined_(joined), trace_(joined.matched.trace), rank_indices_by_group_(trace_.groups.size()) {
  for (const Program& program : trace_.programs) programs_.push_back(SortCalls(program));
  for (int32_t index = 0; index < std::ssize(trace_.ranks); ++index) {
    const RankTrace& rank = trace_.ranks[index];
    for (const GroupId group : rank.groups) rank_indices_by_group_[group].push_back(index);
    joined.matched.operation_of.emplace_back(CallsOf(trace_, rank).size());
  }
  joined.matched.members.reserve(CountCalls(trace_));
}

Ledger::ProgramCalls Ledger::SortCalls(const Program& program) {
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

const SlotCalls* Ledger::CallsOn(GroupId group, int32_t rank_index) const {
  const RankTrace& rank = trace_.ranks[rank_index];
  const std::vector<SlotCalls>& slots = programs_[rank.program].slots;
  const auto slot = std::ranges::find(rank.groups, group) - rank.groups.begin();
  return slot < std::ssize(slots) ? &slots[slot] : &no_calls_;
}

std::vector<RecordedMember> Ledger::RecordedMembers(GroupId group) const {
  const std::vector<int32_t>& ranks = trace_.groups[group].members;
  std::vector<RecordedMember> members;
  for (int32_t position = 0; position < std::ssize(ranks); ++position) {
    if (const Maybe<int32_t> index = IndexOfRank(trace_, ranks[position])) {
      members.push_back({*index, position, CallsOn(group, *index)});
    }
  }
  if (ranks.empty()) {
    for (const int32_t index : rank_indices_by_group_[group]) {
      members.push_back({index, {}, CallsOn(group, index)});
    }
  }
  return members;
}

StepWindow Ledger::StepsOf(int32_t rank_index) const {
  return programs_[trace_.ranks[rank_index].program].steps;
}

bool Ledger::StepsDiffer() const {
  return std::ranges::any_of(
      programs_, [&](const ProgramCalls& calls) { return calls.steps != programs_[0].steps; });
}

int64_t Ledger::CountFinished(std::span<const CallRef> calls) const {
  return std::ranges::count_if(
      calls, [&](CallRef call) { return !IsUnfinished(trace_, CallAt(trace_, call)); });
}

bool Ledger::Narrow(std::span<Side> sides) {
  if (!NarrowToCommonSteps(trace_, sides)) return false;
  std::string& unshared = joined_.unshared_steps;
  if (unshared.empty()) unshared = DescribeUnsharedSteps(trace_, sides);
  return true;
}

void Ledger::AddOperation(GroupId group, std::span<const CallRef> calls, bool complete) {
  MatchedTrace& matched = joined_.matched;
  const auto id = static_cast<OperationId>(matched.operations.size());
  matched.operations.push_back({group, static_cast<int32_t>(matched.members.size()),
                                static_cast<int32_t>(calls.size()), complete});
  for (const CallRef call : calls) {
    matched.members.push_back(call);
    matched.operation_of[call.rank_index][call.call] = id;
  }
}

void Ledger::Distrust(size_t first_operation) {
  for (Operation& operation : std::span(joined_.matched.operations).subspan(first_operation)) {
    operation.complete = false;
  }
}

void Ledger::Mark(std::span<const CallRef> calls, std::vector<OperationId>& operations) const {
  for (const CallRef call : calls) {
    operations.push_back(joined_.matched.operation_of[call.rank_index][call.call]);
  }
}

}  // namespace commreplay
