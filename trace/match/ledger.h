#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/match/join.h"
#include "trace/match/steps.h"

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
class Ledger {
 public:
  explicit Ledger(Joined& joined);

  [[nodiscard]] Joined& joined() { return joined_; }
  [[nodiscard]] std::vector<RecordedMember> RecordedMembers(GroupId group) const;
  [[nodiscard]] StepWindow StepsOf(int32_t rank_index) const;
  [[nodiscard]] bool StepsDiffer() const;
  [[nodiscard]] int64_t CountFinished(std::span<const CallRef> calls) const;

  // NarrowToCommonSteps, which also keeps the first ranks that have no step in common.
  bool Narrow(std::span<Side> sides);

  [[nodiscard]] size_t operation_count() const { return joined_.matched.operations.size(); }
  void AddOperation(GroupId group, std::span<const CallRef> calls, bool complete);
  // Positions prove nothing once a call is missing or of another kind: the ranks may be out of step
  // anywhere. So no operation from this one on is complete.
  void Distrust(size_t first_operation);
  // Adds the operations of these calls to a list.
  void Mark(std::span<const CallRef> calls, std::vector<OperationId>& operations) const;

 private:
  struct ProgramCalls {
    std::vector<SlotCalls> slots;
    StepWindow steps;
  };

  static ProgramCalls SortCalls(const Program& program);
  [[nodiscard]] const SlotCalls* CallsOn(GroupId group, int32_t rank_index) const;

  Joined& joined_;
  const Trace& trace_;
  std::vector<ProgramCalls> programs_;
  std::vector<std::vector<int32_t>> rank_indices_by_group_;
  SlotCalls no_calls_;
};

// What the collectives have shown about the ranks' recording windows.
struct WindowClues {
  bool steps_mislead = false;  // Calls with one sequence number are in different steps.
  bool sequences_are_ragged = false;
};

// The two halves of JoinCalls, in their order.
WindowClues JoinCollectives(Ledger& ledger, bool check_exchanges);
void JoinTransfers(Ledger& ledger, WindowClues clues);

}  // namespace commreplay
