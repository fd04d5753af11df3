#include "trace/match/stall.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "trace/base/units.h"
#include "trace/match/agree.h"

namespace commreplay {
namespace {

struct Wait {
  CallRef first_call;
  std::vector<int32_t> waiting;
  std::vector<int32_t> missing;  // Ranks that have yet to reach the operation, with a dump or not.
  bool others_finished = false;
  bool is_for_any = false;  // One of the missing ranks would do.
};

// Finds the operation at which each rank stood, and who kept it from ending.
class WaitFinder {
 public:
  explicit WaitFinder(const MatchedTrace& matched) : matched_(matched), trace_(matched.trace) {
    for (const RankTrace& rank : trace_.ranks) {
      const std::span<const Call> calls = CallsOf(trace_, rank);
      const auto first = std::find_if(calls.begin(), calls.end(),
                                      [&](const Call& call) { return IsUnfinished(trace_, call); });
      first_unfinished_.push_back(static_cast<int32_t>(first - calls.begin()));
      for (const Call& call : calls) {
        if (call.op == Op::kSend && !call.peer) knows_peers_ = false;
        if (IsPointToPoint(call.op) || !call.sequence) continue;
        first_sequence_.try_emplace({rank.groups[call.group_slot], rank.rank}, *call.sequence);
      }
    }
  }

  [[nodiscard]] std::vector<Wait> Find() const {
    std::vector<Wait> waits;
    std::map<OperationId, size_t> wait_of_operation;
    for (int32_t rank_index = 0; rank_index < std::ssize(trace_.ranks); ++rank_index) {
      const CallRef ref{rank_index, first_unfinished_[rank_index]};
      const std::vector<OperationId>& operations = matched_.operation_of[rank_index];
      if (ref.call == std::ssize(operations)) continue;
      const auto [entry, is_new] =
          wait_of_operation.try_emplace(operations[ref.call], waits.size());
      if (is_new) waits.push_back(WaitAt(ref, matched_.operations[operations[ref.call]]));
      waits[entry->second].waiting.push_back(trace_.ranks[rank_index].rank);
    }
    return waits;
  }

 private:
  // False for a call that is queued behind an unfinished one of an earlier launch.
  [[nodiscard]] bool WasReached(CallRef ref) const {
    const CallRef first{ref.rank_index, first_unfinished_[ref.rank_index]};
    const Call& call = CallAt(trace_, ref);
    return ref.call <= first.call || !IsUnfinished(trace_, call) ||
           (call.coalesced && call.coalesced == CallAt(trace_, first).coalesced);
  }

  // A dump that begins with a later number on the group has dropped the call as finished.
  [[nodiscard]] bool HasGonePast(const Call& call, GroupId group, int32_t rank) const {
    const auto first = first_sequence_.find({group, rank});
    return !IsPointToPoint(call.op) && call.sequence && first != first_sequence_.end() &&
           first->second > *call.sequence;
  }

  [[nodiscard]] Wait WaitAt(CallRef ref, const Operation& operation) const {
    Wait wait{.first_call = ref};
    const Call& call = CallAt(trace_, ref);
    const std::vector<int32_t>& members = trace_.groups[operation.group].members;
    std::set<int32_t> missing;
    if (!IsPointToPoint(call.op)) {
      missing.insert(members.begin(), members.end());
    } else if (call.peer && !members.empty()) {
      missing.insert(members[*call.peer]);
    } else if (call.op == Op::kRecv && knows_peers_) {  // As with MPI_ANY_SOURCE.
      missing.insert(members.begin(), members.end());
      wait.is_for_any = true;
    }
    for (const CallRef member : MembersOf(matched_, operation)) {
      if (WasReached(member)) missing.erase(trace_.ranks[member.rank_index].rank);
      if (!IsUnfinished(trace_, CallAt(trace_, member))) wait.others_finished = true;
    }
    for (const int32_t rank : missing) {
      if (HasGonePast(call, operation.group, rank)) {
        wait.others_finished = true;
      } else {
        wait.missing.push_back(rank);
      }
    }
    return wait;
  }

  const MatchedTrace& matched_;
  const Trace& trace_;
  bool knows_peers_ = true;
  std::vector<int32_t> first_unfinished_;  // By rank index; the number of calls if there is none.
  std::map<std::pair<GroupId, int32_t>, int64_t> first_sequence_;  // By group and rank.
};

std::string DescribeWait(const Trace& trace, const Wait& wait) {
  const CallRef ref = wait.first_call;
  const char* const operation = wait.others_finished ? "an operation that others have finished"
                                                     : "an operation that nobody is missing from";
  return fmt::format("{} {} for {}{}: {}, on {}", FormatRanks(wait.waiting),
                     wait.waiting.size() == 1 ? "waits" : "wait",
                     wait.is_for_any && wait.missing.size() > 1 ? "any of " : "",
                     wait.missing.empty() ? operation : FormatRanks(wait.missing),
                     DescribeCall(trace, ref),
                     Describe(GroupOf(trace, trace.ranks[ref.rank_index], CallAt(trace, ref))));
}

// For when every rank that is waited for is in a call of its own.
std::string AdviseAmongWaiting(std::span<const Wait> waits, const std::set<int32_t>& awaited) {
  std::set<int32_t> left_behind;
  for (const Wait& wait : waits) {
    if (!wait.missing.empty() || !wait.others_finished) continue;
    for (const int32_t rank : wait.waiting) {
      if (awaited.empty() || awaited.contains(rank)) left_behind.insert(rank);
    }
  }
  if (!left_behind.empty()) {
    return fmt::format(
        "If the job hung, look first at {}, still in an operation that others have finished: "
        "suspect a GPU or its link.",
        FormatRanks(std::vector(left_behind.begin(), left_behind.end())));
  }
  if (awaited.empty()) {
    return "No rank is missing from what the others wait for. If the job hung, suspect the "
           "network or a GPU.";
  }
  return "Every rank that is waited for is itself waiting. If the job hung, look for calls that "
         "differ between ranks, or come in different orders.";
}

// A rank that is waited for, and itself waits for nobody, is the end of a chain of waits.
std::string Advise(const Trace& trace, std::span<const Wait> waits) {
  std::set<int32_t> awaited;
  for (const Wait& wait : waits) awaited.insert(wait.missing.begin(), wait.missing.end());
  std::set<int32_t> not_waiting = awaited;
  for (const Wait& wait : waits) {
    for (const int32_t rank : wait.waiting) not_waiting.erase(rank);
  }
  if (not_waiting.empty()) return AdviseAmongWaiting(waits, awaited);

  std::vector<int32_t> idle;
  std::vector<int32_t> without_dump;
  for (const int32_t rank : not_waiting)
    (IndexOfRank(trace, rank) ? idle : without_dump).push_back(rank);
  std::string advice;
  if (!idle.empty()) {
    advice = fmt::format(
        "Look first at {}, which others wait for and which {} in no call: the cause lies outside "
        "communication.",
        FormatRanks(idle), idle.size() == 1 ? "is" : "are");
  }
  if (!without_dump.empty()) {
    advice += fmt::format("{}There is no dump of {}; a rank that crashed leaves none.",
                          advice.empty() ? "" : " ", FormatRanks(without_dump));
  }
  return advice;
}

}  // namespace

Stall ExplainStall(const MatchedTrace& matched, size_t max_listed) {
  if (matched.trace.coverage.end != RecordingEnd::kSnapshot) return {};
  const std::vector<Wait> waits = WaitFinder(matched).Find();
  if (waits.empty()) return {};
  Stall stall{.advice = Advise(matched.trace, waits), .waits = {.max_listed = max_listed}};
  for (const Wait& wait : waits) {
    stall.waits.Add([&] { return DescribeWait(matched.trace, wait); });
    for (const int32_t rank : wait.missing) {
      if (!IndexOfRank(matched.trace, rank)) stall.lacks_awaited_dump = true;
    }
  }
  return stall;
}

}  // namespace commreplay
