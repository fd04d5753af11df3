#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "trace/base/units.h"
#include "trace/match/agree.h"
#include "trace/match/join_state.h"
#include "trace/match/windows.h"

namespace commreplay {
namespace {

// The sends and receives from one position in a group to another.
struct Channel {
  std::vector<CallRef> sends;
  std::vector<CallRef> recvs;
};

class TransferJoiner {
 public:
  TransferJoiner(JoinState& state, WindowEvidence evidence)
      : state_(state),
        joined_(state.joined()),
        trace_(joined_.matched.trace),
        evidence_(evidence) {}

  void JoinAll() {
    if (evidence_.sequences_are_ragged) {
      for (const RankTrace& rank : trace_.ranks) windows_.push_back(TimeWindowOf(rank));
    }
    for (group_id_ = 0; group_id_ < std::ssize(trace_.groups); ++group_id_) {
      JoinGroup(state_.RecordedMembers(group_id_));
    }
  }

 private:
  [[nodiscard]] const Group& group() const { return trace_.groups[group_id_]; }

  void JoinGroup(std::span<const RecordedMember> members) {
    std::map<std::pair<int32_t, int32_t>, Channel> channels;
    bool all_peers_known = true;
    for (const RecordedMember& member : members) {
      for (const int32_t index : member.calls->transfers) {
        const CallRef ref{member.rank_index, index};
        const Call& call = CallAt(trace_, ref);
        if (!call.peer || !member.position) {
          all_peers_known = false;
          state_.AddOperation(group_id_, {&ref, 1}, false);
        } else if (call.op == Op::kSend) {
          channels[{*member.position, *call.peer}].sends.push_back(ref);
        } else {
          channels[{*call.peer, *member.position}].recvs.push_back(ref);
        }
      }
    }
    const bool start_is_lost =
        trace_.coverage.end == RecordingEnd::kSnapshot && LostFirstTransfers(members);
    for (auto& [ends, channel] : channels) {
      const Maybe<int32_t> sender = IndexOfRank(trace_, group().members[ends.first]);
      const Maybe<int32_t> receiver = IndexOfRank(trace_, group().members[ends.second]);
      const bool both_recorded = sender && receiver;
      if (both_recorded && start_is_lost) {
        KeepCommonEnd(channel);
      } else if (both_recorded && trace_.coverage.sampled) {
        const size_t pairs = std::min(channel.sends.size(), channel.recvs.size());
        Keep(channel, std::span(channel.sends).first(pairs), std::span(channel.recvs).first(pairs));
      } else if (both_recorded) {
        const bool settled = KeepCommonSteps(channel, *sender, *receiver) &&
                             channel.sends.size() == channel.recvs.size();
        if (!settled && !windows_.empty()) {
          KeepCommonWindow(channel, windows_[*sender], windows_[*receiver]);
        }
      }
      JoinChannel(channel, both_recorded && all_peers_known);
    }
  }

  // A Flight Recorder numbers each rank's transfers on a group from 1.
  [[nodiscard]] bool LostFirstTransfers(std::span<const RecordedMember> members) const {
    return std::any_of(members.begin(), members.end(), [&](const RecordedMember& member) {
      const std::vector<int32_t>& transfers = member.calls->transfers;
      return !transfers.empty() &&
             CallAt(trace_, {member.rank_index, transfers.front()}).sequence.value_or(1) > 1;
    });
  }

  // Dumps that start at different points still end together, so finished calls pair from the end.
  void KeepCommonEnd(Channel& channel) {
    const int64_t surplus =
        state_.CountFinished(channel.sends) - state_.CountFinished(channel.recvs);
    Keep(channel, std::span(channel.sends).subspan(std::max<int64_t>(surplus, 0)),
         std::span(channel.recvs).subspan(std::max<int64_t>(-surplus, 0)));
  }

  // Returns whether any call lay outside them.
  bool KeepCommonSteps(Channel& channel, int32_t sender, int32_t receiver) {
    if (evidence_.step_numbers_differ || state_.StepsOf(sender) == state_.StepsOf(receiver))
      return false;
    const auto indices_of = [](std::span<const CallRef> calls) {
      std::vector<int32_t> indices;
      for (const CallRef call : calls) indices.push_back(call.call);
      return indices;
    };
    const auto common_part = [](std::span<const CallRef> calls, const RankCalls& side) {
      return calls.subspan(side.common.begin() - side.calls.begin(), side.common.size());
    };
    const std::vector<int32_t> sends = indices_of(channel.sends);
    const std::vector<int32_t> recvs = indices_of(channel.recvs);
    RankCalls sides[] = {{sender, state_.StepsOf(sender), sends},
                         {receiver, state_.StepsOf(receiver), recvs}};
    if (!state_.KeepToCommonSteps(sides)) return false;
    Keep(channel, common_part(channel.sends, sides[0]), common_part(channel.recvs, sides[1]));
    return true;
  }

  // Hosts' clocks differ, so the times are used only if they make the counts agree.
  void KeepCommonWindow(Channel& channel, TimeWindow of_sender, TimeWindow of_receiver) {
    const std::span<const CallRef> sends = CallsWithin(trace_, channel.sends, of_receiver);
    const std::span<const CallRef> recvs = CallsWithin(trace_, channel.recvs, of_sender);
    const bool all_would_go = sends.empty() && channel.sends.size() == channel.recvs.size();
    if (sends.size() == recvs.size() && !all_would_go) Keep(channel, sends, recvs);
  }

  // Narrows each side of the channel to a part of it; the other calls become ragged ends.
  void Keep(Channel& channel, std::span<const CallRef> sends, std::span<const CallRef> recvs) {
    for (const auto& [all, kept] : {std::pair(&channel.sends, sends), {&channel.recvs, recvs}}) {
      for (const CallRef& call : *all) {
        if (&call >= kept.data() && &call < kept.data() + kept.size()) continue;
        state_.AddOperation(group_id_, {&call, 1}, false);
        state_.AppendOperationsOf({&call, 1}, joined_.ragged_operations);
        joined_.ragged_ends.Add([&] {
          return fmt::format("{} lies outside what its peer recorded, on {}",
                             DescribeCall(trace_, call), Describe(group()));
        });
      }
      *all = std::vector(kept.begin(), kept.end());
    }
  }

  void JoinChannel(const Channel& channel, bool report) {
    const size_t first_operation = state_.operation_count();
    const size_t pairs = std::min(channel.sends.size(), channel.recvs.size());
    for (size_t index = 0; index < pairs; ++index) {
      const CallRef pair[] = {channel.sends[index], channel.recvs[index]};
      if (Agree(CallAt(trace_, pair[0]), CallAt(trace_, pair[1]), group().size)) {
        state_.AddOperation(group_id_, pair, true);
        continue;
      }
      for (const CallRef& call : pair) state_.AddOperation(group_id_, {&call, 1}, false);
      if (report) {
        joined_.mismatches.Add([&] { return DescribeDisagreement(trace_, pair[1], pair[0]); });
      }
    }
    const bool sends_left = channel.sends.size() > pairs;
    const auto unpaired = std::span(sends_left ? channel.sends : channel.recvs).subspan(pairs);
    if (unpaired.empty()) return;
    state_.MarkIncompleteFrom(first_operation);
    for (const CallRef& call : unpaired) state_.AddOperation(group_id_, {&call, 1}, false);
    if (!report) return;
    state_.AppendOperationsOf(unpaired, joined_.trailing_operations);
    ++joined_.trailing_mismatches;
    joined_.mismatches.Add([&] {
      return fmt::format("{} has no matching {}: the two ranks have {} and {}, on {}",
                         DescribeCall(trace_, unpaired.front()), sends_left ? "recv" : "send",
                         Plural(std::ssize(channel.sends), "send"),
                         Plural(std::ssize(channel.recvs), "recv"), Describe(group()));
    });
  }

  JoinState& state_;
  Joined& joined_;
  const Trace& trace_;
  WindowEvidence evidence_;
  std::vector<TimeWindow> windows_;  // By rank index, if sequence numbers show that they differ.
  GroupId group_id_ = 0;
};

}  // namespace

void JoinTransfers(JoinState& state, WindowEvidence evidence) {
  TransferJoiner(state, evidence).JoinAll();
}

}  // namespace commreplay
