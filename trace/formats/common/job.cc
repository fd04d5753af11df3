#include "trace/formats/common/job.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/formats/common/members.h"
#include "trace/formats/common/rank_in_name.h"

namespace commreplay {
namespace {

Maybe<int32_t> StatedSize(std::span<const RankRecording> files) {
  const RankRecording* first = nullptr;
  for (const RankRecording& file : files) {
    if (!file.world_size) continue;
    if (*file.world_size < 1 || *file.world_size > kMaxRanks) {
      throw Error("{}: a job cannot have {} ranks; the limit is {}", file.path, *file.world_size,
                  FormatCount(kMaxRanks));
    }
    if (first == nullptr) first = &file;
    if (file.world_size != first->world_size) {
      throw Error("{} is from a job of {} and {} from one of {}; give the files of one job",
                  first->path, Plural(*first->world_size, "rank"), file.path, *file.world_size);
    }
  }
  return first == nullptr ? Maybe<int32_t>() : first->world_size;
}

Maybe<int32_t> SizeOfWholeJobGroup(std::span<const RankRecording> files) {
  for (const RankRecording& file : files) {
    for (const GroupHints& hints : file.hints) {
      if (hints.is_whole_job && hints.least_size > 1) return hints.least_size;
    }
  }
  return {};
}

// The least job that holds the files, their groups and their peers, whichever ranks the files are.
int32_t LeastSize(std::span<const RankRecording> files) {
  int64_t size = std::ssize(files);
  for (const RankRecording& file : files) {
    size = std::max<int64_t>(size, file.least_world_size);
    for (const GroupHints& hints : file.hints) size = std::max<int64_t>(size, hints.least_size);
    for (const Group& group : file.groups) {
      size = std::max<int64_t>(size, group.size.value_or(1));
      for (const int32_t member : group.members) size = std::max(size, int64_t{member} + 1);
    }
  }
  return static_cast<int32_t>(std::min<int64_t>(size, kMaxRanks));
}

// The ranks that are in all the listed groups that the file uses. Empty if it uses none.
std::vector<int32_t> PossibleRanks(const RankRecording& file) {
  const std::vector<bool> used = UsedSlots(file.program, file.groups.size());
  std::vector<int32_t> ranks;
  for (size_t slot = 0; slot < used.size(); ++slot) {
    const Group& group = file.groups[slot];
    if (!used[slot] || group.members.empty()) continue;
    const Maybe<int32_t> position = HintsOf(file, slot).position;
    if (position && *position < std::ssize(group.members)) return {group.members[*position]};
    if (ranks.empty()) ranks = group.members;
    std::erase_if(ranks, [&](int32_t rank) { return !PositionInGroup(group, rank); });
  }
  return ranks;
}

// In a lone "run_2024.json" the number is not a rank.
int32_t RankOfLoneFile(const RankRecording& file, std::span<const int32_t> possible,
                       Maybe<int32_t> stated_size, Notes& notes) {
  if (const Maybe<int32_t> named = RankFromFileName(file.path)) {
    const bool is_in_job = stated_size ? *named < *stated_size
                                       : !IsUnlikelyRank(file.path, *named, LeastSize({&file, 1}));
    const bool is_in_groups = possible.empty() || std::ranges::count(possible, *named) > 0;
    if (is_in_job && is_in_groups) return *named;
  }
  const int32_t rank = possible.empty() ? 0 : possible.front();
  NoteAssumedRank(rank, notes);
  return rank;
}

void ResolveRanks(Recording& recording, Maybe<int32_t> stated_size, const ReadOptions& options) {
  std::map<int32_t, const RankRecording*> files_by_rank;
  for (RankRecording& file : recording.ranks) {
    if (options.rank_from_name) {
      file.rank = RankFromFileName(file.path);
    } else if (!file.rank) {
      const std::vector<int32_t> possible = PossibleRanks(file);
      if (possible.size() == 1) {
        file.rank = possible.front();
      } else if (recording.ranks.size() == 1) {
        file.rank = RankOfLoneFile(file, possible, stated_size, recording.notes);
      } else {
        file.rank = RankFromFileName(file.path);
      }
    }
    if (!file.rank) {
      throw Error("{}: the rank is not known; put it in the file's name, as in rank-3.json",
                  file.path);
    }
    if (*file.rank < 0 || *file.rank >= kMaxRanks) {
      throw Error("{}: there cannot be a rank {}", file.path, *file.rank);
    }
    const auto [other, is_new] = files_by_rank.try_emplace(*file.rank, &file);
    if (is_new) continue;
    throw Error("{} and {} are both rank {}; give one file for each rank{}", other->second->path,
                file.path, *file.rank,
                options.rank_from_name ? "" : ", or use --rank-from-name if the names are right");
  }
}

void RequireRanksInJob(std::span<const RankRecording> files, int32_t size) {
  for (const RankRecording& file : files) {
    if (*file.rank < size) continue;
    if (RankFromFileName(file.path) != file.rank) {
      throw Error("{}: is rank {}'s, but the job has {}; give the files of one job", file.path,
                  *file.rank, Plural(size, "rank"));
    }
    throw Error(
        "{}: its name gives rank {}, but the job has {}; rename each file for its rank, counted "
        "from 0, as in rank-0.json",
        file.path, *file.rank, Plural(size, "rank"));
  }
}

// For files that have their ranks.
ResolvedJob LeastJob(Recording& recording, const ReadOptions& options) {
  const std::span<const RankRecording> files = recording.ranks;
  const RankRecording& last =
      *std::ranges::max_element(files, {}, [](const RankRecording& file) { return *file.rank; });
  const int32_t least = LeastSize(files);
  if (!options.rank_from_name) DoubtSizeFromName(last.path, *last.rank, least, recording.notes);
  const bool shows_a_size = least > 1 || std::ranges::any_of(last.groups, [](const Group& group) {
                              return group.size.has_value();
                            });
  return {.size = std::max(least, *last.rank + 1),
          .size_is_known = files.size() > 1 || (recording.groups_span_job && shows_a_size)};
}

}  // namespace

ResolvedJob ResolveJob(Recording& recording, const ReadOptions& options) {
  if (!HasCalls(recording)) return {};
  Maybe<int32_t> stated_size = StatedSize(recording.ranks);
  if (!stated_size) stated_size = SizeOfWholeJobGroup(recording.ranks);
  ResolveRanks(recording, stated_size, options);
  const ResolvedJob job =
      stated_size ? ResolvedJob{.size = *stated_size, .size_is_stated = true, .size_is_known = true}
                  : LeastJob(recording, options);
  RequireRanksInJob(recording.ranks, job.size);
  if (job.size_is_known) ResolveMembers(recording, job.size);
  return job;
}

Maybe<int32_t> SizeOf(const Group& group, const ResolvedJob& job) {
  return group.size || !job.size_is_known ? group.size : job.size;
}

int32_t JobSizeShownBy(const RankRecording& file) {
  return file.world_size.value_or(LeastSize({&file, 1}));
}

void NoteAssumedRank(int32_t rank, Notes& notes) {
  notes.Add(NoteId::kRankAssumed,
            fmt::format("The file does not give its rank, so it is read as rank {}.", rank));
}

}  // namespace commreplay
