#include "trace/formats/common/format.h"
#include "trace/formats/common/rank_in_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/pytorch/flight_recorder/dump.h"
#include "trace/formats/pytorch/flight_recorder/pickle.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

bool LooksLikeDump(const InputFile& file) {
  const std::string_view head = file.head();
  if (IsPickle(head)) {
    const std::string_view name = FileName(file.path());
    return Contains(head, "pg_config") || Contains(head, "profiling_name") ||
           Contains(head.substr(0, 64), "entries") || Contains(name, "trace_rank") ||
           Contains(name, "_dump_");
  }
  return HasLeadingJsonKey(head, {"comm_lib_version", "nccl_comm_state", "pg_status"}) ||
         (HasLeadingJsonKey(head, {"entries", "pg_config", "profiling_name"}) &&
          (Contains(head, "\"profiling_name\"") || Contains(head, "\"pg_config\"")));
}

// The ranks that the dump can be from: those in all the groups that it uses. Empty if any can be.
std::vector<int32_t> PossibleRanks(const Dump& dump) {
  std::vector<int32_t> ranks;
  for (size_t slot = 0; slot < dump.clues.size(); ++slot) {
    const Group& group = dump.recording.groups[slot];
    if (group.members.empty()) continue;
    const Maybe<int32_t> position = dump.clues[slot].position;
    if (position && *position < std::ssize(group.members)) return {group.members[*position]};
    if (ranks.empty()) ranks = group.members;
    std::erase_if(ranks, [&](int32_t rank) { return !PositionInGroup(group, rank); });
  }
  return ranks;
}

// Leaves the rank unknown if nothing gives it.
void FindRank(Dump& dump, bool is_alone, const ReadOptions& options) {
  Maybe<int32_t>& rank = dump.recording.rank;
  rank = RankFromFileName(dump.recording.path);
  if (options.rank_from_name) return;
  const std::vector<int32_t> possible = PossibleRanks(dump);
  if (possible.size() == 1) rank = possible.front();
  if (!is_alone || possible.empty()) return;
  if (std::find(possible.begin(), possible.end(), rank) != possible.end()) return;
  rank = possible.front();
  dump.notes.Add(NoteId::kRankAssumed,
                 fmt::format("The file does not say whose it is; it is read as rank {}'s.", *rank));
}

// Unknown for a lone dump in which nothing points to other ranks.
Maybe<int32_t> WorldSizeOf(std::span<const Dump> dumps, const ReadOptions& options, Notes& notes) {
  int32_t least = 0;
  for (const Dump& dump : dumps) {
    if (dump.world_size) return dump.world_size;
    for (const GroupClues& clues : dump.clues) {
      if (clues.least_size == 1) continue;
      if (clues.is_default) return clues.least_size;
      least = std::max(least, clues.least_size);
    }
    for (const Group& group : dump.recording.groups) {
      for (const int32_t member : group.members) least = std::max(least, member + 1);
    }
  }
  if (least == 0 && dumps.size() == 1) return {};
  const auto rank_of = [](const Dump& dump) { return dump.recording.rank.value_or(0); };
  const Dump& last = *std::ranges::max_element(dumps, {}, rank_of);
  const std::string& path = last.recording.path;
  if (!options.rank_from_name) {
    if (dumps.size() == 1 && IsUnlikelyRank(path, rank_of(last), least)) return least;
    DoubtSizeFromName(path, rank_of(last), std::max(least, static_cast<int32_t>(dumps.size())),
                      notes);
  }
  return std::max(least, rank_of(last) + 1);
}

// Gloo's dumps list no members, but a group's name is unique in the job.
void FindUnlistedMembers(std::span<Dump> dumps, int32_t world_size, Notes& notes) {
  struct Usage {
    std::vector<Group*> groups;
    int32_t size = 1;
  };
  std::map<std::string, Usage> usages;
  for (Dump& dump : dumps) {
    for (size_t slot = 0; slot < dump.clues.size(); ++slot) {
      Group& group = dump.recording.groups[slot];
      if (group.size) continue;
      Usage& usage = usages[group.name];
      usage.groups.push_back(&group);
      usage.size = std::max(
          {usage.size, dump.clues[slot].least_size, static_cast<int32_t>(usage.groups.size())});
      if (dump.clues[slot].is_default) usage.size = world_size;
    }
  }
  for (const auto& [name, usage] : usages) {
    for (Group* group : usage.groups) group->size = usage.size;  // Assemble() does the rest.
  }
  notes.Add(NoteId::kMembersFromUsers,
            "Groups whose members are not listed are taken to have the ranks whose dumps use them, "
            "or as many as an all_gather shows.",
            std::ssize(usages));
}

// What takes the group's size, or the rank's position in it.
void CompleteCalls(Dump& dump) {
  RankRecording& recording = dump.recording;
  for (Call& call : recording.program.calls) {
    const Maybe<int32_t> size = recording.groups[call.group_slot].size;
    if (!size) continue;
    const bool lacks_whole =
        call.op == Op::kGather || call.op == Op::kScatter ||
        (call.op == Op::kAllGather && call.in_bytes == call.out_bytes);  // Gloo's coalesced form.
    const Maybe<int64_t> share_bytes = ShareBytes(call, *size);
    if (lacks_whole && share_bytes) SetBuffers(call, *share_bytes, *size);
  }
  for (const int32_t index : dump.calls_as_root) {
    Call& call = recording.program.calls[index];
    if (!recording.rank) break;
    call.peer = dump.clues[call.group_slot].is_default
                    ? recording.rank
                    : PositionInGroup(recording.groups[call.group_slot], *recording.rank);
  }
}

Trace JoinDumps(std::vector<Dump> dumps, const ReadOptions& options) {
  Recording recording{.why_empty =
                          "The Flight Recorder keeps calls only if TORCH_FR_BUFFER_SIZE (in older "
                          "versions, TORCH_NCCL_TRACE_BUFFER_SIZE) is above 0."};
  NumberTorchcommsCalls(dumps, recording.notes);
  for (Dump& dump : dumps) FindRank(dump, dumps.size() == 1, options);
  const Maybe<int32_t> world_size = WorldSizeOf(dumps, options, recording.notes);
  if (dumps.size() == 1 && dumps[0].recording.rank.value_or(0) >= world_size.value_or(kMaxRanks)) {
    dumps[0].recording.rank = {};  // The number in the name is something else.
  }
  if (world_size) FindUnlistedMembers(dumps, *world_size, recording.notes);
  for (Dump& dump : dumps) {
    CompleteCalls(dump);
    dump.recording.world_size = dump.world_size ? dump.world_size : world_size;
    recording.ranks.push_back(std::move(dump.recording));
    recording.notes.Merge(dump.notes);
  }
  recording.coverage.end = RecordingEnd::kSnapshot;
  Trace trace = Assemble(std::move(recording), options);
  trace.notes.Add(NoteId::kUnfinishedCalls,
                  fmt::format("Some calls had not finished when the dumps were taken; they are in "
                              "the block \"{}\".",
                              kUnfinishedBlock),
                  CountUnfinished(trace));
  return trace;
}

}  // namespace

Format FlightRecorderFormat() {
  return MakeFormat<ParseDump, JoinDumps>(
      "flight-recorder", LooksLikeDump,
      "Older Flight Recorder dumps have no types; use a newer PyTorch, or its profiler.");
}

}  // namespace commreplay
