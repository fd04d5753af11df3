#include "trace/transform/fuse.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/transform/dependents.h"
#include "trace/transform/recut.h"

namespace commreplay {
namespace {

auto KindOf(const Call& call) {
  return std::tuple(call.op, call.dtype, call.reduction, call.library, call.group_slot, call.peer,
                    call.source, call.stream, call.step);
}

class Fuser {
 public:
  Fuser(const Schedule& schedule, int64_t limit_bytes)
      : schedule_(schedule), limit_bytes_(limit_bytes) {
    for (const WorkGraph& graph : schedule.trace.work) needing_.push_back(FirstCallsNeeding(graph));
  }

  // Those of which this rank is the first member.
  void AddRecuts(int32_t rank, std::vector<Recut>& recuts) const {
    const std::vector<OperationId>& ids = schedule_.operation_of[rank];
    for (int32_t next = 0; next < std::ssize(ids);) {
      const CallRef first{rank, next++};
      const std::span<const CallRef> members = Members(ids[first.call]);
      if (members.front().rank_index != rank || members.front().call != first.call) continue;
      Recut recut{.ends_bytes = {0}};
      // How many calls from the first on can be issued before a result is needed, on all members.
      int32_t room = static_cast<int32_t>(ids.size()) - first.call;
      for (int32_t count = 0; count < room && CanJoin(members, count); ++count) {
        for (const CallRef member : members) {
          const int32_t work = *schedule_.trace.ranks[member.rank_index].work;
          room = std::min(room, needing_[work][member.call + count] - member.call);
        }
        recut.operations.push_back(ids[first.call + count]);
        recut.ends_bytes[0] += *Bytes(CallAt(schedule_.trace, {rank, first.call + count}));
        next = first.call + count + 1;
      }
      if (recut.operations.size() > 1) recuts.push_back(std::move(recut));
    }
  }

 private:
  [[nodiscard]] std::span<const CallRef> Members(OperationId id) const {
    return MembersOf(schedule_, schedule_.operations[id]);
  }

  // Coalesced calls are one launch already.
  [[nodiscard]] bool IsSmallAndAlone(std::span<const Call> calls, int32_t index) const {
    const Call& call = calls[index];
    const auto is_with = [&](int32_t other) {
      return call.coalesced && other >= 0 && other < std::ssize(calls) &&
             calls[other].coalesced == call.coalesced;
    };
    return Bytes(call).value_or(limit_bytes_) < limit_bytes_ && !call.splits &&
           !is_with(index - 1) && !is_with(index + 1);
  }

  // Whether the calls so far after those of an operation are another of its kind.
  [[nodiscard]] bool CanJoin(std::span<const CallRef> members, int32_t distance) const {
    const OperationId id =
        schedule_.operation_of[members[0].rank_index][members[0].call + distance];
    return std::ranges::all_of(members, [&](CallRef member) {
      const std::span<const Call> calls =
          CallsOf(schedule_.trace, schedule_.trace.ranks[member.rank_index]);
      const int32_t index = member.call + distance;
      return index < std::ssize(calls) && schedule_.operation_of[member.rank_index][index] == id &&
             IsSmallAndAlone(calls, index) && KindOf(calls[index]) == KindOf(calls[member.call]);
    });
  }

  const Schedule& schedule_;
  int64_t limit_bytes_;
  std::vector<std::vector<int32_t>> needing_;  // By graph, then by call.
};

}  // namespace

Trace FuseBelow(Schedule schedule, int64_t limit_bytes) {
  std::vector<Recut> recuts;
  const Fuser fuser(schedule, limit_bytes);
  for (const RankTrace& rank : schedule.trace.ranks) fuser.AddRecuts(rank.rank, recuts);
  int64_t fused = 0;
  for (const Recut& recut : recuts) fused += std::ssize(recut.operations);
  const std::string limit = FormatBytes(static_cast<double>(limit_bytes));
  Notes& notes = schedule.trace.notes;
  notes.Add(NoteId::kCallsFused,
            fmt::format("Neighbouring operations below {} were fused. Copying them into one buffer "
                        "is taken to cost nothing.",
                        limit),
            fused);
  if (fused == 0) {
    notes.Add(NoteId::kNothingToChange,
              fmt::format("--fuse-below finds no like calls below {} that follow each other with "
                          "no use of a result between them.",
                          limit));
  }
  return RecutOperations(std::move(schedule), recuts);
}

}  // namespace commreplay
