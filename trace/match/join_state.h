#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/match/join.h"
#include "trace/match/windows.h"

namespace commreplay {

// A program's calls on one group.
struct SlotCalls {
  std::vector<int32_t> collectives;
  std::vector<int32_t> transfers;
  bool sequenced = true;  // Every collective has a number, and the numbers never fall.
};

struct RecordedMember {
  int32_t rank_index = 0;
  Maybe<int32_t> position;
  const SlotCalls* calls = nullptr;
};

// What the joining of collectives and that of sends and receives share: each group's calls, and
// the operations made so far.
class JoinState {
 public:
  explicit JoinState(Joined& joined);

  [[nodiscard]] Joined& joined() { return joined_; }
  // Folded, these are the stand-ins, and a group that another stands for has none.
  [[nodiscard]] std::vector<RecordedMember> RecordedMembers(GroupId group) const;
  [[nodiscard]] size_t CountMembers(GroupId group) const;  // Those of a complete collective.
  [[nodiscard]] StepWindow StepsOf(int32_t rank_index) const;
  [[nodiscard]] bool StepsDiffer() const;
  [[nodiscard]] int64_t CountFinished(std::span<const CallRef> calls) const;

  // NarrowToCommonSteps, which also records the first ranks that have no step in common.
  bool KeepToCommonSteps(std::span<RankCalls> sides);

  [[nodiscard]] size_t operation_count() const { return joined_.matched.operations.size(); }
  void AddOperation(GroupId group, std::span<const CallRef> calls, bool complete);
  // Once a call is missing or of another kind, calls joined by position may be paired wrongly
  // anywhere in their group.
  void MarkIncompleteFrom(size_t first_operation);
  void AppendOperationsOf(std::span<const CallRef> calls,
                          std::vector<OperationId>& operations) const;

 private:
  struct ProgramCalls {
    std::vector<SlotCalls> slots;
    StepWindow steps;
  };

  // A rank that lists a group, and its calls on it.
  struct GroupUser {
    int32_t rank_index = 0;
    const SlotCalls* calls = nullptr;
  };

  static ProgramCalls CallsBySlot(const Program& program);
  [[nodiscard]] bool IsJoined(GroupId group) const;
  [[nodiscard]] const SlotCalls* CallsOn(GroupId group, int32_t rank_index) const;

  Joined& joined_;
  const Trace& trace_;
  const Folding* folding_;
  std::vector<ProgramCalls> programs_;
  std::vector<std::vector<GroupUser>> users_by_group_;  // Each in rising order of rank.
  SlotCalls no_calls_;
};

// What the collectives have shown about the ranks' recording windows.
struct WindowEvidence {
  bool step_numbers_differ = false;  // Calls with one sequence number are in different steps.
  bool sequences_are_ragged = false;
};

// The two halves of JoinCalls, in their order.
WindowEvidence JoinCollectives(JoinState& state, bool check_exchanges);
void JoinTransfers(JoinState& state, WindowEvidence evidence);

}  // namespace commreplay
