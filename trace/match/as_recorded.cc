#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/match/clocks.h"
#include "trace/match/fold.h"
#include "trace/match/join.h"
#include "trace/match/matched_trace.h"
#include "trace/match/members.h"

namespace commreplay {
namespace {

// A group whose members were not recorded is private to its rank, but may be the same as another
// rank's of that name and size.
bool HasSameNamedGroupsWithoutMembers(const Trace& trace) {
  std::map<std::pair<std::string_view, int32_t>, std::pair<int32_t, GroupId>> first_uses;
  for (const RankTrace& rank : trace.ranks) {
    for (const GroupId id : rank.groups) {
      const Group& group = trace.groups[id];
      if (!group.members.empty()) continue;
      const auto [first_rank, first_id] =
          first_uses.try_emplace({group.name, group.size.value_or(0)}, rank.rank, id).first->second;
      if (first_rank != rank.rank && first_id != id) return true;
    }
  }
  return false;
}

// The groups as they were before AssumeMembers.
class RecordedGroups {
 public:
  explicit RecordedGroups(const Trace& trace) : count_(trace.groups.size()) {
    for (const RankTrace& rank : trace.ranks) of_rank_.push_back(rank.groups);
  }

  // Assumed members make an operation count once, but do not show who waited, or on which links.
  void RestoreIn(MatchedTrace& matched) const {
    Trace& trace = matched.trace;
    for (Operation& operation : matched.operations) {
      if (static_cast<size_t>(operation.group) < count_) continue;
      const CallRef call = matched.members[operation.first_member];
      operation.group = of_rank_[call.rank_index][CallAt(trace, call).group_slot];
      operation.complete = false;
    }
    trace.groups.resize(count_);
    for (size_t index = 0; index < of_rank_.size(); ++index) {
      trace.ranks[index].groups = of_rank_[index];
    }
  }

 private:
  size_t count_;
  std::vector<std::vector<GroupId>> of_rank_;
};

// Joins as a run would, unless the guess makes calls disagree that did not before.
Joined JoinAssumingMembers(Trace trace) {
  const RecordedGroups recorded(trace);
  Notes notes = trace.notes;
  Joined plain = JoinCalls(std::move(trace));
  Joined assumed{.matched = {.trace = std::move(plain.matched.trace)}};
  bool members_fit = true;
  try {
    AssumeMembers(assumed.matched.trace);
  } catch (const Error&) {
    members_fit = false;
  }
  if (members_fit) assumed = JoinCalls(std::move(assumed.matched.trace));
  recorded.RestoreIn(assumed.matched);
  if (members_fit && assumed.mismatches.count <= plain.mismatches.count) {
    assumed.matched.trace.notes.Add(
        NoteId::kAssumedMembersOnlyCount,
        "Assumed members serve to count an operation once, and give no shortest latency or skew.");
    return assumed;
  }
  notes.Add(NoteId::kOperationsCountedPerRank,
            "Some groups' members were not recorded, and evenly spaced ranks do not fit. Their "
            "calls count once for each rank, so counts and totals are too high; --rank gives one "
            "rank's.");
  plain.matched.trace = std::move(assumed.matched.trace);
  plain.matched.trace.notes = std::move(notes);
  return plain;
}

}  // namespace

MatchedTrace MatchAsRecorded(Trace trace) {
  trace = AlignClocks(std::move(trace));
  const bool assume = HasSameNamedGroupsWithoutMembers(trace);
  Joined joined = assume ? JoinAssumingMembers(std::move(trace)) : JoinCalls(std::move(trace));
  Notes& notes = joined.matched.trace.notes;
  notes.Add(NoteId::kMismatches,
            "Some calls do not match between ranks, and give no figures across ranks; "
            "`commreplay check` lists them.",
            joined.mismatches.count);
  if (!joined.unshared_steps.empty()) {
    notes.Add(NoteId::kNoCommonStep,
              fmt::format("Ranks that communicate recorded no step in common: {}.",
                          joined.unshared_steps));
  }
  notes.Add(NoteId::kRaggedEnds,
            "Some operations lie outside a member's recording window, and give no figures across "
            "ranks.",
            joined.ragged_ends.count);
  return std::move(joined.matched);
}

MatchedTrace MatchToSummarise(Trace trace) {
  const bool is_untimed =
      std::ranges::all_of(trace.ranks, [](const RankTrace& rank) { return rank.times.empty(); });
  if (std::shared_ptr<const Folding> folding = is_untimed ? FoldingOf(trace) : nullptr) {
    Joined joined = JoinFolded(std::move(trace), std::move(folding));
    if (joined.mismatches.count + joined.ragged_ends.count == 0) return std::move(joined.matched);
    trace = std::move(joined.matched.trace);
  }
  return MatchAsRecorded(std::move(trace));
}

}  // namespace commreplay
