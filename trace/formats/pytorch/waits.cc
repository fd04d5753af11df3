#include <algorithm>
#include <deque>
#include <limits>

#include "trace/base/note_ids.h"
#include "trace/formats/pytorch/host_rank.h"

namespace commreplay {
namespace {

// For each call, how many calls the rank had issued when it waited for that one.
using WaitPlaces = std::vector<Maybe<int32_t>>;

bool TimesShowOverlap(const HostRank& rank) { return rank.timing >= Timing::kCpuWork; }

// Finds the call that each recorded wait is for.
class WaitMatcher {
 public:
  WaitMatcher(const HostRank& rank, WaitPlaces& places) : rank_(rank), places_(places) {}

  // Returns how many waits did not name their call.
  int64_t MatchAll() {
    int64_t guesses = 0;
    for (const HostEvent& wait : rank_.waits) {
      while (issued_ < std::ssize(rank_.calls) &&
             rank_.calls[issued_].extent.start < wait.extent.start) {
        Issue();
      }
      const Maybe<int32_t> call =
          wait.fields.sequence ? Numbered(wait.fields) : Likeliest(wait.fields);
      if (!call) continue;
      Settle(*call);
      guesses += wait.fields.sequence ? 0 : 1;
    }
    return guesses;
  }

 private:
  using Lane = std::pair<int32_t, int32_t>;  // A group and a stream.

  void Issue() {
    const int32_t index = issued_++;
    const HostCall& call = rank_.calls[index];
    if (call.fields.sequence) by_sequence_[*call.fields.sequence].push_back(index);
    // DistributedDataParallel waits through futures, which leave no event.
    if (index > 0 && call.step != rank_.calls[index - 1].step) lanes_.clear();
    lanes_[{call.fields.group.value_or(-1), call.stream.value_or(-1)}].push_back(index);
  }

  [[nodiscard]] bool MayBeFor(const CallFields& wait, int32_t index) const {
    const CallFields& call = rank_.calls[index].fields;
    if (wait.sequence_counts_transfers &&
        wait.sequence_counts_transfers != call.sequence_counts_transfers) {
      return false;
    }
    return !wait.group || !call.group ||
           rank_.groups[*wait.group].name == rank_.groups[*call.group].name;
  }

  // Each group counts for itself, and an old wait does not name its group.
  Maybe<int32_t> Numbered(const CallFields& wait) {
    std::vector<int32_t>& calls = by_sequence_[*wait.sequence];
    const auto latest = std::find_if(calls.rbegin(), calls.rend(),
                                     [&](int32_t index) { return MayBeFor(wait, index); });
    if (latest == calls.rend()) return {};
    const int32_t index = *latest;
    calls.erase(std::next(latest).base());
    return index;
  }

  // The oldest call on the stream that was used last, which fits both a blocking call and one that
  // was issued ahead.
  Maybe<int32_t> Likeliest(const CallFields& wait) {
    const std::deque<int32_t>* latest = nullptr;
    for (auto& [lane, calls] : lanes_) {
      while (!calls.empty() && places_[calls.front()]) calls.pop_front();
      if (calls.empty() || !MayBeFor(wait, calls.front())) continue;
      if (latest == nullptr || calls.back() > latest->back()) latest = &calls;
    }
    return latest == nullptr ? Maybe<int32_t>() : latest->front();
  }

  // One wait serves a whole batch.
  void Settle(int32_t index) {
    const Maybe<int32_t> batch = rank_.calls[index].coalesced;
    if (places_[index]) return;
    while (batch && index > 0 && rank_.calls[index - 1].coalesced == batch) --index;
    do {
      places_[index++] = issued_;
    } while (batch && index < issued_ && rank_.calls[index].coalesced == batch);
  }

  const HostRank& rank_;
  WaitPlaces& places_;
  int32_t issued_ = 0;
  std::map<int64_t, std::vector<int32_t>> by_sequence_;
  std::map<Lane, std::deque<int32_t>> lanes_;
};

// Returns how many calls this gave a wait.
int64_t WaitAtEndOfStep(const HostRank& rank, WaitPlaces& places) {
  int64_t count = 0;
  auto step_end = static_cast<int32_t>(places.size());
  for (int32_t index = step_end - 1; index >= 0; --index) {
    const HostCall& call = rank.calls[index];
    if (index + 1 < step_end && rank.calls[index + 1].step != call.step) step_end = index + 1;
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

// Gloo, and PyTorch before 2.3, leave no mark on a batch of sends and receives. Taken one by one,
// its calls would seem to deadlock. Returns how many calls joined one without the times to show it.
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
    // Negative, to stay apart from the marked batches.
    call.coalesced = previous.coalesced = previous.coalesced.value_or(-index);
    assumed += TimesShowOverlap(rank) ? 0 : 1;
  }
  return assumed;
}

// Numbers the batches from 0. A call that is alone in its batch is still launched as one.
void RenumberCoalesced(std::vector<Call>& calls) {
  Maybe<int32_t> previous;
  int32_t number = -1;
  for (Call& call : calls) {
    if (call.coalesced && call.coalesced != previous) ++number;
    previous = call.coalesced;
    if (call.coalesced) call.coalesced = number;
  }
}

}  // namespace

void PlaceWaits(const HostRank& rank, std::vector<Call>& calls, Notes& notes) {
  WaitPlaces places(calls.size());
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    if (rank.calls[index].fields.blocking || !rank.calls[index].on_gpu) places[index] = index + 1;
  }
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
            "Sends and receives with no recorded wait between them are taken to be one batch.",
            CoalesceUnmarkedTransfers(rank, places, calls));
  RenumberCoalesced(calls);
}

}  // namespace commreplay
