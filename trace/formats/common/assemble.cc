#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/format.h"
#include "trace/formats/common/job.h"

namespace commreplay {
namespace {

std::string NameFiles(std::span<const RankRecording> files) {
  std::set<std::string_view> paths;
  for (const RankRecording& file : files) paths.insert(file.path);
  if (paths.size() == 1) return files.front().path;
  return fmt::format("{} and {}", files.front().path, Plural(std::ssize(paths) - 1, "other file"));
}

// Gives each rank's groups their ids in the trace.
class GroupTable {
 public:
  GroupTable(std::span<const RankRecording> files, const ResolvedJob& job,
             std::vector<Group>& groups)
      : job_(job), groups_(groups) {
    int64_t ranks = 0;
    for (const RankRecording& file : files) {
      ranks += 1 + std::ssize(file.same_for_ranks);
      for (const Group& group : file.groups) {
        if (!group.members.empty()) {
          Intern(group.name, group.members);
        } else if (group.size && !group.name.empty() && group.size != job.size) {
          std::vector<int32_t>& users = users_[{group.name, *group.size}];
          users.push_back(*file.rank);
          users.insert(users.end(), file.same_for_ranks.begin(), file.same_for_ranks.end());
        }
      }
    }
    if (ranks < job.size) users_.clear();
    for (auto& [key, users] : users_) std::ranges::sort(users);
  }

  GroupId IdOf(const Group& group, int32_t rank) {
    const GroupId id = FindOrAdd(group, rank);
    if (group.role != GroupRole::kUnknown) groups_[id].role = group.role;
    return id;
  }

 private:
  using NameAndSize = std::pair<std::string, int32_t>;
  using IdsByMember = std::unordered_map<int32_t, GroupId>;

  GroupId FindOrAdd(const Group& group, int32_t rank) {
    if (!group.members.empty()) return Intern(group.name, group.members);
    if (group.size == 1) return Intern(group.name, {rank});
    if (SizeOf(group, job_) == job_.size) return WholeJob(group.name);
    if (group.size) {
      const IdsByMember& ids = KnownMembers({group.name, *group.size});
      if (const auto known = ids.find(rank); known != ids.end()) return known->second;
    }
    // Nothing shows that another rank's group of this name is the same one.
    groups_.push_back({.name = Printable(group.name), .size = group.size});
    return static_cast<GroupId>(groups_.size()) - 1;
  }

  GroupId Intern(const std::string& name, const std::vector<int32_t>& members) {
    const auto size = static_cast<int32_t>(members.size());
    const auto [entry, is_new] = ids_[{name, size}].try_emplace(members, groups_.size());
    if (!is_new) return entry->second;
    members_ += size;
    if (members_ > kMaxGroupMembers) {
      throw Error("the groups have more than {} members in all, the limit",
                  FormatCount(kMaxGroupMembers));
    }
    groups_.push_back({Printable(name), size, members});
    return entry->second;
  }

  GroupId WholeJob(const std::string& name) {
    Maybe<GroupId>& id = whole_job_[name];
    if (!id) id = Intern(name, StridedGroup(name, 0, 1, job_.size).members);
    return *id;
  }

  // The groups of this name and size that other ranks list, or else that the users make up.
  const IdsByMember& KnownMembers(const NameAndSize& key) {
    const auto [entry, is_new] = known_members_.try_emplace(key);
    if (!is_new) return entry->second;
    for (const auto& [members, id] : ids_[key]) {
      for (const int32_t member : members) entry->second.try_emplace(member, id);
    }
    const auto users = users_.find(key);
    if (users != users_.end() && std::ssize(users->second) == key.second) {
      const GroupId id = Intern(key.first, users->second);
      for (const int32_t member : users->second) entry->second.try_emplace(member, id);
    }
    return entry->second;
  }

  const ResolvedJob& job_;
  std::vector<Group>& groups_;
  int64_t members_ = 0;
  std::map<NameAndSize, std::map<std::vector<int32_t>, GroupId>> ids_;
  std::map<std::string, Maybe<GroupId>> whole_job_;
  std::map<NameAndSize, IdsByMember> known_members_;
  std::map<NameAndSize, std::vector<int32_t>> users_;  // Only if every rank is present.
};

// Numbers the slots in order of first use, merges those of one group and drops the unused. Returns
// the old slot of each new one.
std::vector<int32_t> RenumberSlots(RankRecording& file, GroupTable& table,
                                   std::vector<GroupId>& ids) {
  std::vector<int32_t> old_slots;
  std::vector<Maybe<int32_t>> new_slots(file.groups.size());
  std::unordered_map<GroupId, int32_t> slots_by_id;
  for (Call& call : file.program.calls) {
    Maybe<int32_t>& slot = new_slots.at(call.group_slot);
    if (!slot) {
      const GroupId id = table.IdOf(file.groups[call.group_slot], *file.rank);
      const auto [entry, is_new] = slots_by_id.try_emplace(id, ids.size());
      if (is_new) {
        ids.push_back(id);
        old_slots.push_back(call.group_slot);
      }
      slot = entry->second;
    }
    call.group_slot = *slot;
  }
  return old_slots;
}

// The trace's ranks, with nothing but their numbers.
std::vector<RankTrace> EmptyRanks(std::span<const RankRecording> files) {
  std::vector<int32_t> numbers;
  for (const RankRecording& file : files) {
    numbers.push_back(*file.rank);
    numbers.insert(numbers.end(), file.same_for_ranks.begin(), file.same_for_ranks.end());
  }
  std::ranges::sort(numbers);
  std::vector<RankTrace> ranks(numbers.size());
  for (size_t index = 0; index < ranks.size(); ++index) ranks[index].rank = numbers[index];
  return ranks;
}

void AddFile(RankRecording& file, GroupTable& table, Trace& trace) {
  RankTrace& rank = trace.ranks[*IndexOfRank(trace, *file.rank)];
  rank.program = static_cast<int32_t>(trace.programs.size());
  rank.host = Printable(file.host);
  const std::vector<int32_t> old_slots = RenumberSlots(file, table, rank.groups);
  if (file.clock == Clock::kHost && trace.clock == Clock::kDevice) {
    trace.notes.Add(NoteId::kHostTimesDropped,
                    "Ranks with only host times are left untimed, since others have device times.");
  } else {
    rank.times = std::move(file.times);
    if (file.work) {
      rank.work = static_cast<int32_t>(trace.work.size());
      rank.work_origin_ns = file.work_origin_ns;
      trace.work.push_back(std::move(*file.work));
    }
  }
  const std::vector<BlockId> blocks = trace.blocks.Merge(file.blocks);
  for (Call& call : file.program.calls) call.block = blocks.at(call.block);
  trace.programs.push_back(std::move(file.program));
  for (const int32_t other : file.same_for_ranks) {
    RankTrace& copy = trace.ranks[*IndexOfRank(trace, other)];
    copy = rank;
    copy.rank = other;
    for (size_t slot = 0; slot < old_slots.size(); ++slot) {
      copy.groups[slot] = table.IdOf(file.groups[old_slots[slot]], other);
    }
  }
}

// The lowest rank's. `files` are in order of rank.
void SettleNcclVersion(std::span<const RankRecording> files, Trace& trace) {
  for (const RankRecording& file : files) {
    if (file.nccl_version.empty()) continue;
    if (trace.nccl_version.empty()) trace.nccl_version = Printable(file.nccl_version);
    if (Printable(file.nccl_version) == trace.nccl_version) continue;
    trace.notes.Add(NoteId::kNcclVersionsDiffer,
                    fmt::format("Some ranks ran NCCL {}, but the lowest rank's {} is taken for the "
                                "job's.",
                                Printable(file.nccl_version), trace.nccl_version));
  }
}

}  // namespace

Trace AssembleResolved(Recording recording, const ResolvedJob& job) {
  Trace trace{.notes = std::move(recording.notes)};
  if (!HasCalls(recording)) {
    trace.notes.Add(NoteId::kNoCommunication, recording.why_empty,
                    recording.why_empty.empty() ? 0 : 1);
    return trace;
  }
  trace.world_size = job.size;
  trace.coverage = recording.coverage;
  std::vector<RankRecording>& files = recording.ranks;
  std::ranges::sort(files, {}, [](const RankRecording& file) { return *file.rank; });
  for (const RankRecording& file : files) {
    trace.clock = std::max(trace.clock, file.clock);
    trace.coverage.groups_guessed |= file.groups_guessed;
    trace.coverage.enqueue_times |= file.enqueue_times;
  }
  // Beside device times, host times are dropped.
  trace.coverage.enqueue_times &= trace.clock == Clock::kHost;
  SettleNcclVersion(files, trace);
  trace.ranks = EmptyRanks(files);
  try {
    GroupTable table(files, job, trace.groups);
    for (RankRecording& file : files) AddFile(file, table, trace);
    Validate(trace);
  } catch (const Error& error) {
    throw Error("{}: {}", NameFiles(files), error.what());
  }
  Compact(trace);
  return trace;
}

Trace Assemble(Recording recording, const ReadOptions& options) {
  const ResolvedJob job = ResolveJob(recording, options);
  return AssembleResolved(std::move(recording), job);
}

Trace AssembleFiles(std::vector<Recording> files, const ReadOptions& options) {
  return Assemble(Concatenate(std::move(files)), options);
}

}  // namespace commreplay
