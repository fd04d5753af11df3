#include "trace/formats/param/rank_view.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

// A test of whether the rank runs the call at an index.
auto RunBy(const ParamScript& script, int32_t rank) {
  std::vector<bool> is_member;
  for (const Group& group : script.recording.groups) {
    is_member.push_back(group.members.empty() || PositionInGroup(group, rank));
  }
  return [&script, rank, is_member = std::move(is_member)](size_t index) {
    return is_member[script.recording.program.calls[index].group_slot] &&
           script.issues[index].only_rank.value_or(rank) == rank;
  };
}

void DropOthersCalls(ParamScript& script, int32_t rank) {
  const auto runs = RunBy(script, rank);
  RankRecording& recording = script.recording;
  const int64_t count = std::ssize(script.issues);
  auto wait = script.waits.begin();
  auto compute = script.computes.begin();
  int32_t kept = 0;
  for (int64_t index = 0; index <= count; ++index) {
    for (; wait != script.waits.end() && wait->before_call == index; ++wait) {
      wait->before_call = kept;
    }
    for (; compute != script.computes.end() && compute->before_call == index; ++compute) {
      compute->before_call = kept;
    }
    if (index == count || !runs(index)) continue;
    recording.program.calls[kept] = recording.program.calls[index];
    script.issues[kept] = script.issues[index];
    if (!recording.times.empty()) recording.times[kept] = recording.times[index];
    ++kept;
  }
  recording.program.calls.resize(kept);
  script.issues.resize(kept);
  if (!recording.times.empty()) recording.times.resize(kept);
}

// The first and the last of the script's waits that hold the rank up before a call.
struct WaitRange {
  size_t first = 0;
  size_t last = 0;
};
using WaitsByCall = std::unordered_map<int32_t, WaitRange>;

// The calls that have a request and have not been waited for.
class OpenRequests {
 public:
  void Add(int64_t request, int32_t group_slot, int32_t call) {
    calls_[{request, kAnyGroup}].insert(call);
    calls_[{request, group_slot}].insert(call);
  }

  // Removes the latest call with this request. Each group may count its requests from zero.
  Maybe<int32_t> Take(int64_t request, Maybe<int32_t> group_slot, std::span<const Call> calls) {
    const auto open = calls_.find({request, group_slot.value_or(kAnyGroup)});
    if (open == calls_.end()) return {};
    const int32_t call = *open->second.rbegin();
    for (const int32_t slot : {kAnyGroup, calls[call].group_slot}) {
      const auto entry = calls_.find({request, slot});
      entry->second.erase(call);
      if (entry->second.empty()) calls_.erase(entry);
    }
    return call;
  }

 private:
  static constexpr int32_t kAnyGroup = -1;
  std::map<std::pair<int64_t, int32_t>, std::set<int32_t>> calls_;  // By request and group slot.
};

// A call that nothing waits for blocks, unless it is an isend or irecv.
WaitsByCall PlaceWaits(ParamScript& script) {
  std::vector<Call>& calls = script.recording.program.calls;
  WaitsByCall waits_before;
  size_t number = 0;
  const auto await = [&](int32_t index, int32_t before_call) {
    if (calls[index].wait_after) return;
    calls[index].wait_after = before_call - index - 1;
    if (script.computes.empty()) return;
    waits_before.try_emplace(before_call, WaitRange{number}).first->second.last = number;
  };
  OpenRequests requests;
  std::vector<int32_t> in_flight;
  int32_t next = 0;
  for (; number < script.waits.size(); ++number) {
    const ParamScript::Wait& wait = script.waits[number];
    for (; next < wait.before_call; ++next) {
      const ParamScript::Issue& issue = script.issues[next];
      if (issue.request) requests.Add(*issue.request, calls[next].group_slot, next);
      if (issue.returns_at_once || !issue.request) in_flight.push_back(next);
    }
    if (!wait.request) {
      for (const int32_t index : in_flight) await(index, next);
      in_flight.clear();
      continue;
    }
    if (const Maybe<int32_t> call = requests.Take(*wait.request, wait.group_slot, calls)) {
      await(*call, next);
    }
  }
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    if (script.issues[index].returns_at_once) await(index, static_cast<int32_t>(calls.size()));
  }
  return waits_before;
}

void PlaceCompute(ParamScript& script, const WaitsByCall& waits_before, int64_t ranks,
                  Notes& notes) {
  std::vector<Call>& calls = script.recording.program.calls;
  int64_t between_waits = 0;
  int64_t after_all = 0;
  for (const auto& [next, before_wait, time_ns] : script.computes) {
    const auto add_to = [added_ns = time_ns](Maybe<int64_t>& total_ns) {
      total_ns = std::min(total_ns.value_or(0) + added_ns, kMaxDurationNs);
    };
    const auto waits = waits_before.find(next);
    const bool has_waits = waits != waits_before.end();
    const bool has_waited = next == 0 || !calls[next - 1].wait_after ||
                            (has_waits && waits->second.first < before_wait);
    const bool will_wait = has_waits && waits->second.last >= before_wait;
    if (will_wait && !has_waited) {
      add_to(calls[next - 1].overlap_ns);
    } else if (next < std::ssize(calls)) {
      add_to(calls[next].compute_ns);
      between_waits += will_wait ? 1 : 0;
    } else {
      ++after_all;
    }
  }
  notes.Add(NoteId::kComputeBetweenWaits,
            "Compute entries between two waits, with no call between them, come after both.",
            between_waits * ranks);
  notes.Add(NoteId::kComputeOutsideGaps,
            "Compute entries after a rank's last call and a wait are in no gap, so a paced run "
            "omits them.",
            after_all * ranks);
}

// A transfer on a group of two names both its members, even if no init declares them.
void NamePairs(RankRecording& recording, int32_t rank) {
  for (Call& call : recording.program.calls) {
    if (!IsPointToPoint(call.op) || call.peer.value_or(rank) == rank) continue;
    const Group& group = recording.groups[call.group_slot];
    if (group.size != 2 || !group.members.empty()) continue;
    const Group pair{group.name, 2, {std::min(rank, *call.peer), std::max(rank, *call.peer)}};
    call.group_slot = GroupSlot(recording, pair);
  }
}

}  // namespace

bool RunsWholeScript(const ParamScript& script, int32_t rank) {
  const auto runs = RunBy(script, rank);
  for (size_t index = 0; index < script.issues.size(); ++index) {
    if (!runs(index)) return false;
  }
  return true;
}

RankRecording RankViewOf(ParamScript script, std::span<const int32_t> ranks, Notes& notes) {
  const int32_t rank = ranks.front();
  if (!RunsWholeScript(script, rank)) DropOthersCalls(script, rank);
  const WaitsByCall waits_before = PlaceWaits(script);
  PlaceCompute(script, waits_before, std::ssize(ranks), notes);
  if (ranks.size() == 1) NamePairs(script.recording, rank);
  script.recording.rank = rank;
  script.recording.same_for_ranks.assign(ranks.begin() + 1, ranks.end());
  return std::move(script.recording);
}

void PeersToPositions(RankRecording& recording, int32_t job_size, Notes& notes) {
  int64_t unplaced = 0;
  for (Call& call : recording.program.calls) {
    if (!call.peer) continue;
    const Group& group = recording.groups[call.group_slot];
    if (!group.members.empty()) {
      const Maybe<int32_t> position = PositionInGroup(group, *call.peer);
      if (!position) {
        throw Error("{}: call {} ({}) names rank {}, which is not in {}", recording.path,
                    &call - recording.program.calls.data(), Name(call.op), *call.peer,
                    Describe(group));
      }
      call.peer = position;
    } else if (group.size.value_or(job_size) < job_size) {
      call.peer = {};
      ++unplaced;
    }
  }
  notes.Add(NoteId::kPeersUnplaced,
            "Roots and peers on a group without global_ranks cannot be placed, and are unknown.",
            unplaced * (1 + std::ssize(recording.same_for_ranks)));
}

}  // namespace commreplay
