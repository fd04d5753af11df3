#include "replay/plan/coalesce.h"

#include <algorithm>

#include "replay/plan/alignment.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

bool MayShareLaunch(std::span<const Call> calls, const Launch& before, const Launch& after) {
  const Call& first = calls[before.first_call];
  return std::all_of(&first, calls.data() + after.end_call, [&](const Call& call) {
    return call.group_slot == first.group_slot &&
           IsPointToPoint(call.op) == IsPointToPoint(first.op);
  });
}

// A merged launch keeps its first part's stream, and is awaited as soon as any part was.
std::vector<Launch> Merge(std::span<const Launch> launches, const std::vector<bool>& opens) {
  std::vector<Launch> merged;
  std::vector<int32_t> merged_index;
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = launches[index];
    if (opens[index]) merged.push_back(launch);
    merged.back().end_call = launch.end_call;
    merged.back().awaited_before = std::min(merged.back().awaited_before, launch.awaited_before);
    merged_index.push_back(static_cast<int32_t>(merged.size()) - 1);
  }
  merged_index.push_back(static_cast<int32_t>(merged.size()));
  for (int32_t index = 0; index < std::ssize(merged); ++index) {
    merged[index].awaited_before = std::max(merged_index[merged[index].awaited_before], index + 1);
  }
  return merged;
}

struct Coalesced {
  LaunchesByRank launches;
  int64_t cuts = 0;
};

Coalesced Coalesce(const Schedule& schedule, int32_t calls_per_batch,
                   const LaunchesByRank& launches, bool merges_messages) {
  const Trace& trace = schedule.trace;
  const auto opens_batch = [&](int32_t rank, size_t index) {
    return index == 0 || launches[rank][index].first_call / calls_per_batch !=
                             launches[rank][index - 1].first_call / calls_per_batch;
  };
  const auto must_open = [&](int32_t rank, size_t index) {
    const bool is_message =
        IsPointToPoint(CallAt(trace, {rank, launches[rank][index].first_call}).op);
    return opens_batch(rank, index) || (is_message && !merges_messages) ||
           !MayShareLaunch(CallsOf(trace, trace.ranks[rank]), launches[rank][index - 1],
                           launches[rank][index]);
  };

  std::vector<bool> opens_on_some_member(schedule.operations.size());
  for (int32_t rank = 0; rank < trace.world_size; ++rank) {
    for (size_t index = 0; index < launches[rank].size(); ++index) {
      const int32_t call = launches[rank][index].first_call;
      if (must_open(rank, index) && !IsPointToPoint(CallAt(trace, {rank, call}).op)) {
        opens_on_some_member[schedule.operation_of[rank][call]] = true;
      }
    }
  }

  Coalesced coalesced;
  for (int32_t rank = 0; rank < trace.world_size; ++rank) {
    std::vector<bool> opens(launches[rank].size());
    for (size_t index = 0; index < opens.size(); ++index) {
      const OperationId operation = schedule.operation_of[rank][launches[rank][index].first_call];
      opens[index] = must_open(rank, index) || opens_on_some_member[operation];
      if (opens[index] && !opens_batch(rank, index)) ++coalesced.cuts;
    }
    coalesced.launches.push_back(Merge(launches[rank], opens));
  }
  return coalesced;
}

}  // namespace

void CoalesceBatches(const Schedule& schedule, int32_t calls_per_batch, LaunchesByRank& launches,
                     Notes& notes) {
  Coalesced coalesced = Coalesce(schedule, calls_per_batch, launches, /*merges_messages=*/true);
  if (const std::vector<bool> aligned = FindAlignable(schedule, coalesced.launches);
      std::ranges::find(aligned, false) != aligned.end()) {
    coalesced = Coalesce(schedule, calls_per_batch, launches, /*merges_messages=*/false);
    notes.Add(
        NoteId::kTransfersNotCoalesced,
        "Sends and receives kept their recorded launches, since peers' batches do not line up "
        "and could deadlock if coalesced.");
  }
  launches = std::move(coalesced.launches);
  notes.Add(NoteId::kBatchesCoalesced, "Each batch was issued as one launch (--coalesce).");
  notes.Add(NoteId::kBatchesCut,
            "Some batches were cut, since a launch keeps to one communicator, does not mix "
            "collectives with sends and receives, and must be the same on all members.",
            coalesced.cuts);
}

}  // namespace commreplay
