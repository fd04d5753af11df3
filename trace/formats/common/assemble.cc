#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/format.h"
#include "trace/formats/common/rank_in_name.h"
#include "trace/formats/common/recording.h"

namespace commreplay {
namespace {

std::string NameFiles(std::span<const RankRecording> ranks) {
  std::set<std::string_view> paths;
  for (const RankRecording& rank : ranks) paths.insert(rank.path);
  if (paths.size() <= 1) return ranks.empty() ? "the input" : ranks.front().path;
  return fmt::format("{} and {}", ranks.front().path, Plural(std::ssize(paths) - 1, "other file"));
}

// The least job that holds the files and their groups, whichever ranks the files are.
int32_t RanksShown(std::span<const RankRecording> ranks) {
  auto last_rank = static_cast<int32_t>(ranks.size()) - 1;
  for (const RankRecording& rank : ranks) {
    for (const Group& group : rank.groups) {
      last_rank = std::max(last_rank, std::max(group.size.value_or(1), 1) - 1);
      for (const int32_t member : group.members) last_rank = std::max(last_rank, member);
    }
  }
  return std::min(last_rank, kMaxRanks - 1) + 1;
}

void SettleRank(RankRecording& rank, bool is_alone, const ReadOptions& options, Notes& notes) {
  if (rank.rank && !options.rank_from_name) return;
  rank.rank = RankFromFileName(rank.path);
  // In a lone "run_2024.json" the number is not a rank.
  const bool fits = rank.rank && (rank.world_size ? *rank.rank < *rank.world_size
                                                  : !IsUnlikelyRank(rank.path, *rank.rank,
                                                                    RanksShown({&rank, 1})));
  if (is_alone && !fits && !options.rank_from_name) {
    const auto listed = std::find_if(rank.groups.begin(), rank.groups.end(),
                                     [](const Group& group) { return !group.members.empty(); });
    rank.rank = listed == rank.groups.end() ? 0 : listed->members.front();
    notes.Add(
        NoteId::kRankAssumed,
        fmt::format("The file does not say whose it is; it is read as rank {}'s.", *rank.rank));
  }
  if (!rank.rank) {
    throw Error("{}: the rank is not known; put it in the file's name, as in rank-3.json",
                rank.path);
  }
}

void SettleRanks(Recording& recording, const ReadOptions& options) {
  std::vector<RankRecording>& ranks = recording.ranks;
  for (RankRecording& rank : ranks) {
    SettleRank(rank, ranks.size() == 1, options, recording.notes);
    if (*rank.rank < 0 || *rank.rank >= kMaxRanks) {
      throw Error("{}: there cannot be a rank {}", rank.path, *rank.rank);
    }
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [](const auto& a, const auto& b) { return *a.rank < *b.rank; });
  for (size_t index = 1; index < ranks.size(); ++index) {
    if (ranks[index - 1].rank != ranks[index].rank) continue;
    throw Error("{} and {} are both rank {}; give one file for each rank{}", ranks[index - 1].path,
                ranks[index].path, *ranks[index].rank,
                options.rank_from_name ? "" : ", or use --rank-from-name if the names are right");
  }
}

Maybe<int32_t> StatedWorldSize(std::span<const RankRecording> ranks) {
  const RankRecording* first = nullptr;
  for (const RankRecording& rank : ranks) {
    if (!rank.world_size) continue;
    if (*rank.world_size < 1 || *rank.world_size > kMaxRanks) {
      throw Error("{}: a job cannot have {} ranks; the limit is {}", rank.path, *rank.world_size,
                  FormatCount(kMaxRanks));
    }
    if (first == nullptr) first = &rank;
    if (rank.world_size != first->world_size) {
      throw Error("{} is from a job of {} and {} from one of {}; give the files of one job",
                  first->path, Plural(*first->world_size, "rank"), rank.path, *rank.world_size);
    }
  }
  return first == nullptr ? Maybe<int32_t>() : first->world_size;
}

void RequireRanksInJob(std::span<const RankRecording> ranks, int32_t world_size) {
  for (const RankRecording& rank : ranks) {
    if (*rank.rank < world_size) continue;
    if (RankFromFileName(rank.path) != rank.rank) {
      throw Error("{}: is rank {}'s, but the job has {}; give the files of one job", rank.path,
                  *rank.rank, Plural(world_size, "rank"));
    }
    throw Error(
        "{}: its name gives rank {}, but the job has {}; rename each file for its rank, counted "
        "from 0, as in rank-0.json",
        rank.path, *rank.rank, Plural(world_size, "rank"));
  }
}

// The ranks must be sorted.
int32_t LeastWorldSize(std::span<const RankRecording> ranks, const ReadOptions& options,
                       Notes& notes) {
  const RankRecording& last = ranks.back();
  const int32_t shown = RanksShown(ranks);
  if (!options.rank_from_name) DoubtSizeFromName(last.path, *last.rank, shown, notes);
  return std::max(shown, *last.rank + 1);
}

// Gives each rank's groups their ids in the trace.
class GroupTable {
 public:
  GroupTable(Trace& trace, std::span<const RankRecording> ranks, bool world_is_known)
      : trace_(trace), world_is_known_(world_is_known) {
    for (const RankRecording& rank : ranks) {
      for (const Group& group : rank.groups) {
        if (!group.members.empty()) {
          Intern(group.name, group.members);
        } else if (group.size) {
          users_[{group.name, *group.size}].push_back(*rank.rank);
        }
      }
    }
  }

  GroupId IdOf(const Group& group, int32_t rank) {
    if (!group.members.empty()) return Intern(group.name, group.members);
    if (group.size == 1) return Intern(group.name, {rank});
    if (group.size ? group.size == trace_.world_size : world_is_known_) return Everyone(group.name);
    if (const Maybe<GroupId> listed = ListedByOthers(group, rank)) return *listed;
    if (group.size && !group.name.empty()) {
      const std::vector<int32_t>& users = users_.at({group.name, *group.size});
      const bool all_present = std::ssize(trace_.ranks) == trace_.world_size;
      if (all_present && std::ssize(users) == *group.size) return Intern(group.name, users);
    }
    // Nothing shows that another rank's group of this name is the same one.
    trace_.groups.push_back({.name = Printable(group.name), .size = group.size});
    return static_cast<GroupId>(trace_.groups.size()) - 1;
  }

 private:
  GroupId Intern(const std::string& name, const std::vector<int32_t>& members) {
    const auto [entry, is_new] = ids_[name].try_emplace(members, trace_.groups.size());
    if (is_new) {
      trace_.groups.push_back({Printable(name), static_cast<int32_t>(members.size()), members});
    }
    return entry->second;
  }

  GroupId Everyone(const std::string& name) {
    Maybe<GroupId>& id = everyone_[name];
    if (!id) id = Intern(name, StridedGroup(name, 0, 1, trace_.world_size).members);
    return *id;
  }

  Maybe<GroupId> ListedByOthers(const Group& group, int32_t rank) {
    for (const auto& [members, id] : ids_[group.name]) {
      const Group& listed = trace_.groups[id];
      if (listed.size == group.size && PositionInGroup(listed, rank)) return id;
    }
    return {};
  }

  Trace& trace_;
  bool world_is_known_;
  std::map<std::string, std::map<std::vector<int32_t>, GroupId>> ids_;
  std::map<std::string, Maybe<GroupId>> everyone_;
  std::map<std::pair<std::string, int32_t>, std::vector<int32_t>> users_;
};

// Numbers the slots in order of first use, and keeps only the groups that calls use.
void AdoptGroups(RankRecording& from, RankTrace& rank, GroupTable& table) {
  std::vector<Maybe<int32_t>> new_slots(from.groups.size());
  for (Call& call : from.program.calls) {
    Maybe<int32_t>& slot = new_slots.at(call.group_slot);
    if (!slot) {
      const GroupId id = table.IdOf(from.groups[call.group_slot], rank.rank);
      slot = static_cast<int32_t>(std::find(rank.groups.begin(), rank.groups.end(), id) -
                                  rank.groups.begin());
      if (*slot == std::ssize(rank.groups)) rank.groups.push_back(id);
    }
    call.group_slot = *slot;
  }
}

void AdoptTimes(RankRecording& from, RankTrace& rank, Trace& trace) {
  if (from.clock == Clock::kHost && trace.clock == Clock::kDevice) {
    trace.notes.Add(NoteId::kHostTimesDropped,
                    "Ranks with only host times are left untimed, since others have device times.");
  } else {
    rank.times = std::move(from.times);
  }
}

}  // namespace

Trace Assemble(Recording recording, const ReadOptions& options) {
  std::vector<RankRecording>& ranks = recording.ranks;
  if (std::all_of(ranks.begin(), ranks.end(),
                  [](const RankRecording& rank) { return rank.program.calls.empty(); })) {
    Trace empty{.notes = std::move(recording.notes)};
    if (!recording.why_empty.empty())
      empty.notes.Add(NoteId::kNoCommunication, recording.why_empty);
    return empty;
  }
  SettleRanks(recording, options);
  const Maybe<int32_t> stated_size = StatedWorldSize(ranks);
  Trace trace{.coverage = recording.coverage, .notes = std::move(recording.notes)};
  trace.world_size = stated_size ? *stated_size : LeastWorldSize(ranks, options, trace.notes);
  RequireRanksInJob(ranks, trace.world_size);
  for (const RankRecording& rank : ranks) {
    trace.ranks.push_back({.rank = *rank.rank, .host = Printable(rank.host)});
    trace.clock = std::max(trace.clock, rank.clock);
    trace.coverage.groups_guessed |= rank.groups_guessed;
  }

  GroupTable table(trace, ranks, stated_size || ranks.size() > 1);
  for (size_t index = 0; index < ranks.size(); ++index) {
    RankRecording& from = ranks[index];
    RankTrace& rank = trace.ranks[index];
    AdoptGroups(from, rank, table);
    AdoptTimes(from, rank, trace);
    const std::vector<BlockId> blocks = trace.blocks.Merge(from.blocks);
    for (Call& call : from.program.calls) call.block = blocks.at(call.block);
    rank.program = static_cast<int32_t>(index);
    trace.programs.push_back(std::move(from.program));
  }
  try {
    Validate(trace);
  } catch (const Error& error) {
    throw Error("{}: {}", NameFiles(ranks), error.what());
  }
  Compact(trace);
  return trace;
}

Trace AssembleFiles(std::vector<Recording> files, const ReadOptions& options) {
  return Assemble(Concatenate(std::move(files)), options);
}

}  // namespace commreplay
