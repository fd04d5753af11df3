#include "report/step/meetings.h"

#include <algorithm>
#include <limits>

#include "report/summarise/view.h"
#include "trace/match/unfold.h"

namespace commreplay {

Meetings::Meetings(const MatchedTrace& matched, const Pass& pass, Source source)
    : matched_(matched), pass_(pass), source_(source), meetings_(matched.operations.size()) {
  for (const WorkGraph& graph : matched.trace.work) {
    call_activities_.push_back(CallActivities(graph));
  }
  OperationWalk walk(matched, pass, source, RanksShown(matched.trace, {}));
  while (const TimedOperation* operation = walk.Next()) {
    if (!operation->shortest_ns || operation->buffered) continue;
    Meeting meeting{.transfer_ns = std::numeric_limits<int64_t>::max()};
    int64_t longest_ns = 0;
    for (const CallRef ref : MembersOf(matched, matched.operations[operation->id])) {
      const int64_t time_ns = SinceArrivalNs(ref);
      meeting.transfer_ns = std::min(meeting.transfer_ns, time_ns);
      longest_ns = std::max(longest_ns, time_ns);
    }
    meeting.longest_wait_ns = longest_ns - meeting.transfer_ns;
    meetings_[operation->id] = meeting;
    any_ = any_ || !operation->local;
  }
}

const Meeting* Meetings::Of(CallRef ref) const {
  const std::optional<Meeting>& meeting =
      meetings_[matched_.operation_of[ref.rank_index][ref.call]];
  return meeting ? &*meeting : nullptr;
}

bool Meetings::ArrivedLast(CallRef ref) const {
  const Meeting* meeting = Of(ref);
  return meeting != nullptr && SinceArrivalNs(ref) == meeting->transfer_ns;
}

CallRef Meetings::LastToArrive(CallRef ref) const {
  return FindMember(matched_, ref, [this](CallRef member) { return ArrivedLast(member); });
}

Maybe<int64_t> Meetings::WaitNs(CallRef ref) const {
  const Meeting* meeting = Of(ref);
  if (meeting == nullptr) return {};
  // A graph starts coalesced calls with the last of them, so theirs may be shorter than recorded.
  const Activity* recorded = source_ == Source::kRecorded ? ActivityOf(ref) : nullptr;
  const int64_t time_ns = recorded != nullptr ? recorded->duration_ns
                                              : *UntilDeliveredNs(matched_, pass_, source_, ref);
  return std::max<int64_t>(0, time_ns - meeting->transfer_ns);
}

std::vector<Maybe<int64_t>> Meetings::WaitsNs(int32_t rank_index) const {
  std::vector<Maybe<int64_t>> waits_ns(matched_.operation_of[rank_index].size());
  for (int32_t call = 0; call < std::ssize(waits_ns); ++call) {
    waits_ns[call] = WaitNs({rank_index, call});
  }
  return waits_ns;
}

int64_t Meetings::OutlastsNs(CallRef ref, CallRef other) const {
  if (source_ != Source::kSimulated || !IsPointToPoint(CallAt(matched_.trace, ref).op)) return 0;
  const auto end_ns = [&](CallRef of) {
    const CallTime time = TimeOf(pass_, of);
    return time.start_ns.value_or(0) + time.duration_ns.value_or(0);
  };
  return end_ns(ref) - end_ns(other);
}

const Activity* Meetings::ActivityOf(CallRef ref) const {
  const Maybe<int32_t> work = matched_.trace.ranks[ref.rank_index].work;
  return work ? &matched_.trace.work[*work].activities[call_activities_[*work][ref.call]] : nullptr;
}

int64_t Meetings::SinceArrivalNs(CallRef ref) const {
  const Activity* activity = ActivityOf(ref);
  const int64_t unseen_ns = activity != nullptr ? activity->unseen_wait_ns : 0;
  return std::max<int64_t>(0, *UntilDeliveredNs(matched_, pass_, source_, ref) - unseen_ns);
}

}  // namespace commreplay
