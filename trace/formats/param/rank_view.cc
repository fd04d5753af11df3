#include "trace/formats/param/rank_view.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/compute/infer.h"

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

// A call, and the number of the script's wait for it. One past the last is the end of the script.
struct AwaitedCall {
  size_t wait = 0;
  int32_t before_call = 0;
  int32_t call = 0;
};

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

// A call that nothing waits for blocks, unless it is an isend or irecv. Returns the waits in
// order, if there is compute to place among them.
std::vector<AwaitedCall> PlaceWaits(ParamScript& script) {
  std::vector<Call>& calls = script.recording.program.calls;
  std::vector<AwaitedCall> awaited;
  size_t number = 0;
  const auto await = [&](int32_t index, int32_t before_call) {
    if (calls[index].wait_after) return;
    calls[index].wait_after = before_call - index - 1;
    if (!script.computes.empty()) awaited.push_back({number, before_call, index});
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
  return awaited;
}

void PlaceCompute(ParamScript& script, std::span<const AwaitedCall> awaited) {
  if (script.computes.empty()) return;
  RankRecording& recording = script.recording;
  std::vector<StatedCompute> stated;
  auto next = awaited.begin();
  for (const auto& [before_call, before_wait, time_ns] : script.computes) {
    StatedCompute compute{.before_call = before_call, .duration_ns = time_ns};
    for (; next != awaited.end() && next->wait < before_wait; ++next) {
      if (next->before_call == before_call) compute.after_calls.push_back(next->call);
    }
    compute.overlaps = next != awaited.end() && next->before_call == before_call;
    if (before_call > 0 && !recording.program.calls[before_call - 1].wait_after) {
      compute.after_calls.push_back(before_call - 1);
    }
    stated.push_back(std::move(compute));
  }
  InferredWork work = InferWork(recording.program, recording.times, stated);
  recording.work = std::move(work.graph);
  recording.work_origin_ns = work.origin_ns;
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

RankRecording RankViewOf(ParamScript script, std::span<const int32_t> ranks) {
  const int32_t rank = ranks.front();
  if (!RunsWholeScript(script, rank)) DropOthersCalls(script, rank);
  PlaceCompute(script, PlaceWaits(script));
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
