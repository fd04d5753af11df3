#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "trace/base/units.h"
#include "trace/match/agree.h"
#include "trace/match/join_state.h"

namespace commreplay {
namespace {

struct Member : RecordedMember {
  // The part of calls->collectives that is being joined.
  size_t next = 0;
  size_t end = calls->collectives.size();

  [[nodiscard]] bool done() const { return next == end; }
  [[nodiscard]] CallRef next_call() const { return {rank_index, calls->collectives[next]}; }
};

// What calls must share to be joined, besides their position among those that share it.
enum class JoinKey : uint8_t { kNone, kSequence, kStep };

class CollectiveJoiner {
 public:
  CollectiveJoiner(JoinState& state, bool check_exchanges)
      : state_(state),
        joined_(state.joined()),
        trace_(joined_.matched.trace),
        check_exchanges_(check_exchanges),
        steps_differ_(state.StepsDiffer()) {}

  WindowEvidence JoinAll() {
    for (group_id_ = 0; group_id_ < std::ssize(trace_.groups); ++group_id_) {
      std::vector<Member> members;
      for (const RecordedMember& member : state_.RecordedMembers(group_id_)) {
        members.push_back({member});
      }
      JoinGroup(members);
    }
    return evidence_;
  }

 private:
  [[nodiscard]] const Group& group() const { return trace_.groups[group_id_]; }

  void JoinGroup(std::span<Member> members) {
    const bool sequenced = std::all_of(members.begin(), members.end(), [](const Member& member) {
      return member.calls->sequenced;
    });
    if (sequenced || !steps_differ_) return JoinWindow(members, sequenced);
    std::vector<RankCalls> sides;
    for (const Member& member : members) {
      sides.push_back(
          {member.rank_index, state_.StepsOf(member.rank_index), member.calls->collectives});
    }
    if (!state_.KeepToCommonSteps(sides)) return JoinWindow(members, /*sequenced=*/false);
    const auto advance_ends_to = [&](const auto& end_of) {
      for (size_t index = 0; index < sides.size(); ++index) {
        members[index].end = end_of(sides[index]) - sides[index].calls.begin();
      }
    };
    advance_ends_to([](const RankCalls& side) { return side.common.begin(); });
    JoinRaggedSteps(members);
    advance_ends_to([](const RankCalls& side) { return side.common.end(); });
    JoinWindow(members, /*sequenced=*/false);
    advance_ends_to([](const RankCalls& side) { return side.calls.end(); });
    JoinRaggedSteps(members);
  }

  void JoinWindow(std::span<Member> members, bool sequenced) {
    const size_t first_operation = state_.operation_count();
    bool misaligned = false;
    std::vector<CallRef> present;
    std::vector<const Member*> absent;
    const JoinKey key = sequenced ? JoinKey::kSequence : JoinKey::kNone;
    while (TakeNextCalls(members, key, present, absent)) {
      const bool agreed = AddAgreeing(present, /*report=*/!misaligned);
      if (!absent.empty()) MarkAbsent(present, absent, sequenced, /*report=*/!misaligned);
      if (!sequenced && (!absent.empty() || (!agreed && !AllHaveSame(present, &Call::op)))) {
        misaligned = true;
      }
      if (sequenced && steps_differ_ && !AllHaveSame(present, &Call::step))
        evidence_.step_numbers_differ = true;
    }
    if (misaligned) state_.MarkIncompleteFrom(first_operation);
  }

  // The members that did record such a step are still joined, so that an operation counts once.
  void JoinRaggedSteps(std::span<Member> members) {
    const size_t first_operation = state_.operation_count();
    std::vector<CallRef> present;
    std::vector<const Member*> absent;
    while (TakeNextCalls(members, JoinKey::kStep, present, absent)) {
      AddAgreeing(present, /*report=*/false);
      state_.AppendOperationsOf(present, joined_.ragged_operations);
      joined_.ragged_ends.Add([&] {
        const Maybe<int32_t> step = CallAt(trace_, present.front()).step;
        return fmt::format("{}{} lies outside the steps that all members recorded, on {}",
                           DescribeCall(trace_, present.front()),
                           step ? fmt::format(" in step {}", *step) : "", Describe(group()));
      });
    }
    state_.MarkIncompleteFrom(first_operation);
  }

  bool TakeNextCalls(std::span<Member> members, JoinKey key, std::vector<CallRef>& present,
                     std::vector<const Member*>& absent) const {
    const auto number = [&](const Member& member) -> int64_t {
      if (key == JoinKey::kNone) return 0;
      const Call& call = CallAt(trace_, member.next_call());
      return key == JoinKey::kSequence ? *call.sequence : call.step.value_or(-1);
    };
    int64_t lowest = std::numeric_limits<int64_t>::max();
    for (const Member& member : members) {
      if (!member.done()) lowest = std::min(lowest, number(member));
    }
    present.clear();
    absent.clear();
    for (Member& member : members) {
      if (member.done() || number(member) != lowest) {
        absent.push_back(&member);
      } else {
        present.push_back(member.next_call());
        ++member.next;
      }
    }
    return !present.empty();
  }

  [[nodiscard]] bool AllHaveSame(std::span<const CallRef> calls, auto field) const {
    return std::all_of(calls.begin(), calls.end(), [&](CallRef call) {
      return CallAt(trace_, call).*field == CallAt(trace_, calls.front()).*field;
    });
  }

  [[nodiscard]] bool CallsAgree(CallRef a, CallRef b) const {
    return Agree(CallAt(trace_, a), CallAt(trace_, b), group().size);
  }

  // Boyer and Moore's vote, so that a mismatch blames the few ranks that differ. Calls without a
  // size agree with any, so they do not vote.
  [[nodiscard]] CallRef Majority(std::span<const CallRef> calls) const {
    CallRef leader = calls.front();
    int lead = 0;
    for (const CallRef call : calls) {
      if (!Bytes(CallAt(trace_, call))) continue;
      if (lead == 0) leader = call;
      lead += CallsAgree(call, leader) ? 1 : -1;
    }
    return leader;
  }

  // The calls that agree become one operation, which is added last, and each other call its own.
  bool AddAgreeing(std::span<const CallRef> calls, bool report) {
    const CallRef leader = Majority(calls);
    agreeing_.clear();
    for (const CallRef& call : calls) {
      if (CallsAgree(call, leader)) {
        agreeing_.push_back(call);
        continue;
      }
      state_.AddOperation(group_id_, {&call, 1}, false);
      if (report)
        joined_.mismatches.Add([&] { return DescribeDisagreement(trace_, call, leader); });
    }
    bool agreed = agreeing_.size() == calls.size();
    if (agreed && check_exchanges_) {
      if (const auto fault = FindUnequalExchange(trace_, group(), calls)) {
        if (report) joined_.mismatches.Add([&] { return *fault; });
        agreed = false;
      }
    }
    state_.AddOperation(group_id_, agreeing_,
                        agreed && calls.size() == state_.CountMembers(group_id_));
    return agreed;
  }

  void MarkAbsent(std::span<const CallRef> present, std::span<const Member* const> absent,
                  bool sequenced, bool report) {
    // Every member made a finished call, but a Flight Recorder's buffer may have dropped it since.
    const bool is_past = trace_.coverage.end == RecordingEnd::kSnapshot &&
                         state_.CountFinished(present) == std::ssize(present);
    const bool may_end_early = trace_.coverage.end == RecordingEnd::kWindow;
    const bool ragged = sequenced && std::all_of(absent.begin(), absent.end(), [&](auto* member) {
                          if (trace_.coverage.sampled) return true;
                          if (member->calls->collectives.empty()) return is_past;
                          return member->next == 0 || (member->done() && may_end_early);
                        });
    const bool trails =
        !ragged && std::all_of(absent.begin(), absent.end(), std::mem_fn(&Member::done));
    evidence_.sequences_are_ragged = evidence_.sequences_are_ragged || ragged;
    if (ragged) state_.AppendOperationsOf(present, joined_.ragged_operations);
    if (trails) state_.AppendOperationsOf(present, joined_.trailing_operations);
    if (!report) return;
    joined_.trailing_mismatches += trails ? 1 : 0;
    (ragged ? joined_.ragged_ends : joined_.mismatches).Add([&] {
      std::vector<int32_t> ranks;
      for (const Member* member : absent) ranks.push_back(trace_.ranks[member->rank_index].rank);
      return fmt::format("{} {} missing from the operation of {}, on {}", FormatRanks(ranks),
                         ranks.size() == 1 ? "is" : "are", DescribeCall(trace_, present.front()),
                         Describe(group()));
    });
  }

  JoinState& state_;
  Joined& joined_;
  const Trace& trace_;
  bool check_exchanges_;
  bool steps_differ_;
  WindowEvidence evidence_;
  GroupId group_id_ = 0;
  std::vector<CallRef> agreeing_;
};

}  // namespace

WindowEvidence JoinCollectives(JoinState& state, bool check_exchanges) {
  return CollectiveJoiner(state, check_exchanges).JoinAll();
}

}  // namespace commreplay
