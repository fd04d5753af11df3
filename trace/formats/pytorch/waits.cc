#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <string_view>

#include "trace/base/note_ids.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {
namespace {

// For each call, how many calls the rank had issued when it waited for that one.
using WaitPlaces = std::vector<Maybe<int32_t>>;

bool TimesShowOverlap(const HostRank& rank) { return rank.timing >= Timing::kCpuWork; }

bool BeginsStep(const HostRank& rank, int32_t index) {
  const HostCall& call = rank.calls[index];
  return call.begins_capture || (index > 0 && call.step != rank.calls[index - 1].step);
}

// Finds the call that each recorded wait is for.
class WaitMatcher {
 public:
  WaitMatcher(const HostRank& rank, WaitPlaces& places)
      : rank_(rank), places_(places), number_was_awaited_(places.size()), times_(places.size()) {}

  // Returns how many waits did not name their call.
  int64_t MatchAll() {
    int64_t guesses = 0;
    for (const HostEvent& wait : rank_.waits) {
      while (issued_ < std::ssize(rank_.calls) &&
             rank_.calls[issued_].extent.start < wait.extent.start) {
        Issue();
      }
      const Maybe<int32_t> call = AwaitedCall(wait.fields);
      if (!call) continue;
      SetWait(*call, wait.extent.start);
      guesses += wait.fields.sequence ? 0 : 1;
    }
    return guesses;
  }

  // When the wait for this call began, if one was found.
  [[nodiscard]] Maybe<int64_t> TimeOfWait(size_t call) const { return times_[call]; }

 private:
  using Lane = std::pair<int32_t, int32_t>;  // A group and a stream.

  // The calls that a wait may be for, oldest first. Those that were awaited are removed lazily.
  struct Candidates {
    std::map<int64_t, std::vector<int32_t>> by_sequence;
    std::vector<int32_t> all;
  };

  static Lane LaneOf(const HostCall& call) {
    return {call.fields.group.value_or(-1), call.stream.value_or(-1)};
  }

  Candidates& OfGroup(Maybe<int32_t> group) {
    return group ? by_group_name_[rank_.groups[*group].name] : without_group_;
  }

  void Issue() {
    const int32_t index = issued_++;
    const HostCall& call = rank_.calls[index];
    // DistributedDataParallel waits through futures, which leave no event.
    if (BeginsStep(rank_, index)) lanes_.clear();
    if (call.fields.library != Library::kBackend) return;  // No recorded wait is for it.
    lanes_[LaneOf(call)].push_back(index);
    for (Candidates* candidates : {&of_any_group_, &OfGroup(call.fields.group)}) {
      candidates->all.push_back(index);
      if (call.fields.sequence) candidates->by_sequence[*call.fields.sequence].push_back(index);
    }
  }

  // Each group counts for itself, and an old wait does not name its group.
  Maybe<int32_t> AwaitedCall(const CallFields& wait) {
    const auto latest_of = [&](Candidates& candidates) {
      return wait.sequence ? LatestNumbered(candidates, wait) : LatestOnBusyLane(candidates);
    };
    const int32_t latest = wait.group
                               ? std::max(latest_of(OfGroup(wait.group)), latest_of(without_group_))
                               : latest_of(of_any_group_);
    if (latest < 0) return {};
    // The oldest call on the stream that was used last fits both a blocking call and one that was
    // issued ahead.
    if (!wait.sequence) return lanes_[LaneOf(rank_.calls[latest])].front();
    number_was_awaited_[latest] = true;
    return latest;
  }

  // These two give -1 if there is none.
  int32_t LatestNumbered(Candidates& candidates, const CallFields& wait) {
    std::vector<int32_t>& calls = candidates.by_sequence[*wait.sequence];
    while (!calls.empty() && number_was_awaited_[calls.back()]) calls.pop_back();
    const auto latest = std::find_if(calls.rbegin(), calls.rend(), [&](int32_t index) {
      return !number_was_awaited_[index] &&
             (!wait.sequence_counts_transfers ||
              wait.sequence_counts_transfers ==
                  rank_.calls[index].fields.sequence_counts_transfers);
    });
    return latest == calls.rend() ? -1 : *latest;
  }

  int32_t LatestOnBusyLane(Candidates& candidates) {
    for (; !candidates.all.empty(); candidates.all.pop_back()) {
      std::deque<int32_t>& lane = lanes_[LaneOf(rank_.calls[candidates.all.back()])];
      while (!lane.empty() && places_[lane.front()]) lane.pop_front();
      if (!lane.empty()) return candidates.all.back();
    }
    return -1;
  }

  // One wait serves all coalesced calls.
  void SetWait(int32_t index, int64_t time) {
    const Maybe<int32_t> coalesced = rank_.calls[index].coalesced;
    if (places_[index]) return;
    while (coalesced && index > 0 && rank_.calls[index - 1].coalesced == coalesced) --index;
    do {
      times_[index] = time;
      places_[index++] = issued_;
    } while (coalesced && index < issued_ && rank_.calls[index].coalesced == coalesced);
  }

  const HostRank& rank_;
  WaitPlaces& places_;
  std::vector<bool> number_was_awaited_;
  std::vector<Maybe<int64_t>> times_;
  int32_t issued_ = 0;
  Candidates of_any_group_;
  Candidates without_group_;
  std::map<std::string_view, Candidates> by_group_name_;
  std::map<Lane, std::deque<int32_t>> lanes_;
};

// Returns how many calls this gave a wait.
int64_t WaitAtEndOfStep(const HostRank& rank, WaitPlaces& places) {
  int64_t count = 0;
  auto step_end = static_cast<int32_t>(places.size());
  for (int32_t index = step_end - 1; index >= 0; --index) {
    const HostCall& call = rank.calls[index];
    if (index + 1 < step_end && BeginsStep(rank, index + 1)) step_end = index + 1;
    if (places[index]) continue;
    places[index] = step_end;
    count += call.step ? 1 : 0;
  }
  return count;
}

// A wait holds up one stream, and the trace's holds up the rank. So it is put off past every call
// that was seen to start while the awaited one still ran.
void KeepRecordedOverlap(const HostRank& rank, WaitPlaces& places) {
  std::vector<int64_t> first_start_from(places.size());
  int64_t first_ns = std::numeric_limits<int64_t>::max();
  for (size_t index = places.size(); index-- > 0;) {
    first_ns = std::min(first_ns, rank.calls[index].time.start_ns.value_or(first_ns));
    first_start_from[index] = first_ns;
  }
  for (size_t index = 0; index < places.size(); ++index) {
    const CallTime& time = rank.calls[index].time;
    if (!time.start_ns) continue;
    const auto clear = std::lower_bound(first_start_from.begin() + *places[index],
                                        first_start_from.end(), *time.start_ns + *time.duration_ns);
    places[index] = static_cast<int32_t>(clear - first_start_from.begin());
  }
}

// Gloo, and PyTorch before 2.3, do not mark coalesced sends and receives. Taken one by one,
// they would seem to deadlock. Returns how many were coalesced without the times to show it.
int64_t CoalesceUnmarkedTransfers(const HostRank& rank, const WaitPlaces& places,
                                  std::vector<Call>& calls) {
  const auto is_unmarked = [&](int32_t index) {
    const HostCall& call = rank.calls[index];
    return IsPointToPoint(calls[index].op) && !call.coalesced && !call.stream &&
           !call.fields.sequence_counts_transfers;
  };
  int64_t assumed = 0;
  for (int32_t index = 1; index < std::ssize(calls); ++index) {
    Call& previous = calls[index - 1];
    Call& call = calls[index];
    if (!is_unmarked(index) || !is_unmarked(index - 1) || call.group_slot != previous.group_slot)
      continue;
    const bool waits_unknown = !rank.calls[index].on_gpu && !TimesShowOverlap(rank);
    if (waits_unknown ? call.block != previous.block : *places[index - 1] <= index) continue;
    // Negative, to stay apart from the marked ones.
    call.coalesced = previous.coalesced = previous.coalesced.value_or(-index);
    assumed += TimesShowOverlap(rank) ? 0 : 1;
  }
  return assumed;
}

// From 0. A call that was alone in its coalescing region keeps a number.
void RenumberCoalesced(std::vector<Call>& calls) {
  Maybe<int32_t> previous;
  int32_t number = -1;
  for (Call& call : calls) {
    if (call.coalesced && call.coalesced != previous) ++number;
    previous = call.coalesced;
    if (call.coalesced) call.coalesced = number;
  }
}

WaitPlaces BlockingPlaces(const HostRank& rank) {
  WaitPlaces places(rank.calls.size());
  for (int32_t index = 0; index < std::ssize(places); ++index) {
    if (rank.calls[index].fields.blocking || !rank.calls[index].on_gpu) places[index] = index + 1;
  }
  return places;
}

}  // namespace

void MarkAwaited(HostRank& rank) {
  WaitPlaces places = BlockingPlaces(rank);
  WaitMatcher matcher(rank, places);
  matcher.MatchAll();
  for (size_t index = 0; index < places.size(); ++index) {
    HostCall& call = rank.calls[index];
    call.place.awaited_ns =
        call.fields.blocking ? call.place.returned_ns : matcher.TimeOfWait(index);
  }
}

void PlaceWaits(const HostRank& rank, std::vector<Call>& calls, Notes& notes) {
  WaitPlaces places = BlockingPlaces(rank);
  int64_t inferred = WaitMatcher(rank, places).MatchAll();
  inferred += WaitAtEndOfStep(rank, places);
  if (TimesShowOverlap(rank)) KeepRecordedOverlap(rank, places);
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    calls[index].wait_after = *places[index] - index - 1;
  }
  notes.Add(NoteId::kWaitsInferred,
            "Where some calls are waited for was not recorded, and follows from their order.",
            inferred);
  notes.Add(NoteId::kTransfersCoalesced,
            "Sends and receives with no recorded wait between them are taken to be coalesced.",
            CoalesceUnmarkedTransfers(rank, places, calls));
  RenumberCoalesced(calls);
}

}  // namespace commreplay
