// A profiler that repeats its schedule writes several captures of each rank. They are put end to
// end, with the pauses between them cut out:
//
//   recorded   [steps 5-7]................[steps 15-17]
//   read       [steps 5-7][steps 15-17]

#include <malloc.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/formats/pytorch/join.h"

namespace commreplay {
namespace {

// One rank's captures, in order.
using Captures = std::vector<HostRank>;
// One capture of each rank.
using Round = std::vector<HostRank*>;

// Where a capture goes, which is the same for all ranks so that they stay aligned.
struct Offset {
  int64_t time_ns = 0;
  int32_t steps = 0;
};

int64_t StartNs(const HostRank& capture) { return UnixTimeNs(capture, *capture.window.start_ns); }
int64_t EndNs(const HostRank& capture) { return UnixTimeNs(capture, *capture.window.end_ns); }

// Otherwise the files are copies, or of different runs. Sorts them.
bool AreCapturesOfOneProcess(Captures& files) {
  if (!std::ranges::all_of(files, [&](const HostRank& file) {
        return file.window.start_ns && file.host == files.front().host;
      })) {
    return false;
  }
  std::ranges::stable_sort(files, {}, StartNs);
  Maybe<int64_t> process_id;
  for (size_t index = 0; index < files.size(); ++index) {
    if (index > 0 && StartNs(files[index]) < EndNs(files[index - 1])) return false;
    if (!files[index].process_id) continue;
    if (process_id && process_id != files[index].process_id) return false;
    process_id = files[index].process_id;
  }
  return true;
}

// By position where all ranks have as many captures, since their clocks may differ; else by time.
std::vector<Round> FindRounds(std::vector<Captures>& ranks) {
  const size_t count = ranks.front().size();
  if (std::ranges::all_of(ranks, [&](const Captures& rank) { return rank.size() == count; })) {
    std::vector<Round> rounds(count);
    for (Captures& rank : ranks) {
      for (size_t index = 0; index < count; ++index) rounds[index].push_back(&rank[index]);
    }
    return rounds;
  }
  std::vector<Round> rounds;
  for (const HostRank& reference : *std::ranges::min_element(ranks, {}, &Captures::size)) {
    Round round;
    for (size_t index = 0; index < ranks.size(); ++index) {
      const auto capture = std::ranges::upper_bound(ranks[index], StartNs(reference), {}, EndNs);
      if (capture == ranks[index].end() || StartNs(*capture) > EndNs(reference)) break;
      if (!rounds.empty() && rounds.back()[index] == &*capture) break;
      round.push_back(&*capture);
    }
    if (round.size() == ranks.size()) rounds.push_back(std::move(round));
  }
  return rounds;
}

// A new profiler counts its steps from 0 again.
Offset OffsetOf(const Round& round, std::span<const HostRank> joined) {
  int64_t pause_ns = std::numeric_limits<int64_t>::max();
  int64_t last_step = -1;
  int64_t first_step = std::numeric_limits<int32_t>::max();
  for (size_t index = 0; index < round.size(); ++index) {
    pause_ns = std::min(pause_ns, StartNs(*round[index]) - EndNs(joined[index]));
    last_step = std::max<int64_t>(last_step, joined[index].window.last_step.value_or(-1));
    for (const HostCall& call : round[index]->calls) {
      if (call.step) first_step = std::min<int64_t>(first_step, *call.step);
    }
    for (const WholeStep& step : round[index]->work.steps)
      first_step = std::min<int64_t>(first_step, step.number);
  }
  const int64_t steps =
      std::clamp<int64_t>(last_step + 1 - first_step, 0, std::numeric_limits<int32_t>::max());
  return {-pause_ns, static_cast<int32_t>(steps)};
}

int32_t Renumbered(int32_t step, const Offset& offset) {
  return std::min(step, std::numeric_limits<int32_t>::max() - offset.steps) + offset.steps;
}

void Shift(HostRank& capture, int64_t by_ns) {
  const auto shift = [&](Maybe<int64_t>& time_ns) {
    if (time_ns) time_ns = *time_ns + by_ns;
  };
  const auto shift_extent = [&](Extent& extent) {
    extent.start += by_ns;
    extent.end += by_ns;
  };
  for (HostCall& call : capture.calls) {
    shift_extent(call.extent);
    shift(call.time.start_ns);
  }
  for (HostEvent& wait : capture.waits) shift_extent(wait.extent);
  shift(capture.window.end_ns);
}

void AdoptGroups(HostRank& rank, HostRank& capture) {
  std::map<GroupFields, int32_t> indexes;
  for (const GroupFields& group : rank.groups) indexes.emplace(group, indexes.size());
  std::vector<int32_t> new_indexes;
  for (const GroupFields& group : capture.groups) {
    const auto [entry, is_new] = indexes.try_emplace(group, indexes.size());
    if (is_new) rank.groups.push_back(group);
    new_indexes.push_back(entry->second);
  }
  const auto adopt = [&](CallFields& fields) {
    if (fields.group) fields.group = new_indexes[*fields.group];
  };
  for (HostCall& call : capture.calls) adopt(call.fields);
  for (HostEvent& wait : capture.waits) adopt(wait.fields);
  // The job may have made more groups in the pause.
  if (capture.declared_groups.size() > rank.declared_groups.size()) {
    rank.declared_groups = std::move(capture.declared_groups);
  }
}

void AdoptSteps(HostRank& rank, HostRank& capture, const Offset& offset) {
  std::vector<BlockId> blocks = {kNoBlock};
  for (BlockId block = 1; block < capture.blocks.size(); ++block) {
    std::string name = capture.blocks.name(block);
    if (const Maybe<int32_t> step = StepInName(name)) {
      name = std::string(kStepPrefix) + std::to_string(Renumbered(*step, offset));
    }
    blocks.push_back(rank.blocks.Enter(blocks[capture.blocks.parent(block)], name));
  }
  for (HostCall& call : capture.calls) {
    call.block = blocks[call.block];
    if (call.step) call.step = Renumbered(*call.step, offset);
  }
  for (WholeStep& step : capture.work.steps) step.number = Renumbered(step.number, offset);
  if (const Maybe<int32_t> last = capture.window.last_step) {
    rank.window.last_step = Renumbered(*last, offset);
  }
}

void Append(HostRank& rank, HostRank capture, const Offset& offset) {
  const auto origin_ns = [](const HostRank& of) { return StartNs(of) - *of.window.start_ns; };
  const int64_t shift_ns = origin_ns(capture) - origin_ns(rank) + offset.time_ns;
  Shift(capture, shift_ns);
  AdoptGroups(rank, capture);
  AdoptSteps(rank, capture, offset);
  const CaptureShift shift = Append(rank.work, std::move(capture.work), shift_ns);
  for (HostCall& call : capture.calls) Shift(call.place, shift);
  // Times of different kinds do not mix.
  if (rank.timing != capture.timing) {
    for (HostCall& call : (rank.timing < capture.timing ? rank : capture).calls) call.time = {};
    rank.timing = std::max(rank.timing, capture.timing);
  }
  const auto earlier_calls = static_cast<int32_t>(rank.calls.size());
  for (HostCall& call : capture.calls) {
    if (call.coalesced) call.coalesced = *call.coalesced + earlier_calls;
  }
  if (!capture.calls.empty()) capture.calls.front().begins_capture = true;
  std::ranges::move(capture.calls, std::back_inserter(rank.calls));
  std::ranges::move(capture.waits, std::back_inserter(rank.waits));
  std::ranges::move(capture.other_traffic, std::back_inserter(rank.other_traffic));
  rank.window.end_ns = capture.window.end_ns;
  rank.notes.Merge(capture.notes);
}

std::vector<HostRank> JoinRounds(std::span<const Round> rounds) {
  std::vector<HostRank> joined;
  for (HostRank* capture : rounds.front()) joined.push_back(std::move(*capture));
  const size_t rounds_per_trim = 1 + rounds.size() / 8;
  for (size_t number = 1; number < rounds.size(); ++number) {
    // The captures lie in the heaps of the threads that read them, which this one does not reuse.
    if (number % rounds_per_trim == 0) malloc_trim(0);
    const Round& round = rounds[number];
    const Offset offset = OffsetOf(round, joined);
    for (size_t index = 0; index < round.size(); ++index) {
      Append(joined[index], std::move(*round[index]), offset);
    }
  }
  return joined;
}

bool IsSilent(const HostRank* capture) {
  return capture->calls.empty() && capture->other_traffic.empty();
}

}  // namespace

void JoinCaptures(std::vector<HostRank>& profiles, const ReadOptions& options, Notes& notes) {
  std::map<int32_t, std::vector<size_t>> by_rank;
  for (size_t index = 0; index < profiles.size(); ++index) {
    const Maybe<int32_t> rank = LikelyRank(profiles[index], options);
    if (!rank) return;
    by_rank[*rank].push_back(index);
  }
  if (by_rank.size() == profiles.size()) return;
  const auto captures = std::ssize(profiles);
  std::vector<Captures> ranks;
  for (const auto& [rank, indexes] : by_rank) {
    Captures& files = ranks.emplace_back();
    for (const size_t index : indexes) files.push_back(std::move(profiles[index]));
  }
  profiles.clear();
  if (!std::ranges::all_of(ranks, AreCapturesOfOneProcess)) {
    // Assemble() names the files that claim one rank.
    for (Captures& files : ranks) std::ranges::move(files, std::back_inserter(profiles));
    return;
  }

  std::vector<Round> rounds = FindRounds(ranks);
  if (rounds.empty()) {
    const Captures& most = *std::ranges::max_element(ranks, {}, &Captures::size);
    throw Error(
        "{} and {} are captures of one rank, and no capture is there for every rank; give the "
        "files of one capture",
        most[0].path, most[1].path);
  }
  const auto is_silent = [](const Round& round) { return std::ranges::all_of(round, IsSilent); };
  if (!std::ranges::all_of(rounds, is_silent)) std::erase_if(rounds, is_silent);
  const int64_t used = std::ssize(rounds) * std::ssize(ranks);
  notes.Add(NoteId::kCapturesLeftOut,
            "Captures that some ranks lack, or that hold no communication, are left out.",
            captures - used);
  notes.Add(NoteId::kCapturesJoined,
            "Each rank's captures are read end to end, with the pauses between them cut out.",
            rounds.size() > 1 ? used : 0);
  profiles = JoinRounds(rounds);
}

}  // namespace commreplay
