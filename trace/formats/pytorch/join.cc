#include "trace/formats/pytorch/join.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/parallel.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// The ranks in the files of one kind.
struct FileSet {
  std::vector<HostRank> ranks;
  Notes notes;

  [[nodiscard]] int64_t RanksWithCalls() const {
    return std::count_if(ranks.begin(), ranks.end(),
                         [](const HostRank& rank) { return !rank.calls.empty(); });
  }
};

// The origin of a profile's times may follow its events, so a cut file has lost it. It changes only
// four times a year.
void ShareTimeOrigin(std::vector<HostRank>& ranks) {
  const auto stated = std::find_if(ranks.begin(), ranks.end(), [](const HostRank& rank) {
    return rank.time_origin_ns.has_value();
  });
  if (stated == ranks.end()) return;
  for (HostRank& rank : ranks) {
    if (!rank.time_origin_ns) rank.time_origin_ns = stated->time_origin_ns;
  }
}

// A file with neither calls nor a rank, such as a launcher's or a data loader's, is not a rank's.
void DropFilesWithoutCalls(FileSet& set) {
  const bool any_calls = set.RanksWithCalls() > 0;
  const auto is_silent = [&](const HostRank& rank) {
    return rank.calls.empty() && (any_calls || rank.other_traffic.empty());
  };
  if (std::ranges::all_of(set.ranks, is_silent)) return;
  const size_t dropped =
      std::erase_if(set.ranks, [&](const HostRank& rank) { return is_silent(rank) && !rank.rank; });
  set.notes.Add(NoteId::kFilesWithoutCalls,
                "PyTorch files with neither calls nor a rank are left out.",
                static_cast<int64_t>(dropped));
}

// SGLang, for one, writes its merged file into the folder of the files that it merges.
void DropMergedCopies(FileSet& profiles, std::span<const std::string> errors,
                      const ReadOptions& options) {
  if (!errors.empty() && profiles.RanksWithCalls() == 0) throw Error("{}", errors.front());
  std::set<int32_t> with_own_file;
  for (const HostRank& rank : profiles.ranks) {
    if (!rank.is_from_merged_file) with_own_file.insert(LikelyRank(rank, options).value_or(-1));
  }
  const size_t copies = std::erase_if(profiles.ranks, [&](const HostRank& rank) {
    return rank.is_from_merged_file && with_own_file.contains(*rank.rank);
  });
  profiles.notes.Add(NoteId::kMergedCopiesLeftOut,
                     "Ranks in a merged profile are left out where their own files are given.",
                     static_cast<int64_t>(copies));
  profiles.notes.Add(NoteId::kMergedCopiesLeftOut,
                     "Merged profiles whose ranks cannot be told apart are left out.",
                     std::ssize(errors));
}

void NoteOtherTraffic(FileSet& set) {
  std::map<Library, int64_t> counts;
  for (const HostRank& rank : set.ranks) {
    for (const Traffic& traffic : rank.other_traffic) ++counts[traffic.library];
  }
  for (const auto& [library, count] : counts) {
    set.notes.Add(NoteId::kTrafficBypassedNccl,
                  fmt::format("Some traffic through {} bypassed NCCL and is no call, since no "
                              "kernel shows its op and its peers.",
                              Describe(library)),
                  count);
  }
}

std::string WhyEmpty(const FileSet& set) {
  int64_t ranks = 1;
  for (const HostRank& rank : set.ranks) {
    if (!rank.other_traffic.empty()) {
      return "All of the recorded traffic went past torch.distributed. Record a profile with "
             "ProfilerActivity.CUDA, or with the other libraries turned off.";
    }
    ranks = std::max<int64_t>({ranks, rank.world_size.value_or(1), rank.rank.value_or(0) + 1});
    for (const Group& group : rank.declared_groups) {
      ranks = std::max<int64_t>(ranks, group.size.value_or(1));
    }
  }
  constexpr std::string_view kNeeds = "it needs ProfilerActivity.CPU, and active steps";
  if (ranks > 1) {
    return fmt::format(
        "The job has at least {}, but the recording holds no call that can be read: {}.",
        Plural(ranks, "rank"), kNeeds);
  }
  if (set.ranks.size() > 1 || set.notes.Count(NoteId::kUnnamedKernels) > 0 ||
      set.notes.Count(NoteId::kUnknownOp) > 0) {
    return fmt::format("The recording holds no call that can be read: {}.", kNeeds);
  }
  return fmt::format(
      "No torch.distributed call was recorded. The job may have run on one GPU, or the recording "
      "may have missed the calls: {}.",
      kNeeds);
}

void TakeTimes(FileSet& traces, const FileSet& profiles) {
  int64_t timed = 0;
  for (HostRank& trace : traces.ranks) timed += TakeTimesFromProfile(trace, profiles.ranks) ? 1 : 0;
  // A note that both files of a rank give counts once.
  const Notes own = traces.notes;
  for (const Note& note : profiles.notes.entries()) {
    if (timed > 0 && own.Count(note.id) == 0) traces.notes.Add(note);
  }
  traces.notes.Add(NoteId::kTimesFromProfile,
                   "An execution trace has its times from the profile of the same process.", timed);
  traces.notes.Add(NoteId::kExecutionTraceUntimed,
                   "An execution trace has no times, since no profile beside it is of the same "
                   "process and the same calls; give the profiles alone to see theirs.",
                   std::ssize(traces.ranks) - timed);
}

Trace AssembleSet(FileSet set, const ReadOptions& options) {
  Recording recording{.notes = set.notes, .why_empty = WhyEmpty(set)};
  recording.ranks.resize(set.ranks.size());
  std::vector<Notes> notes(set.ranks.size());
  ParallelFor(set.ranks.size(), [&](size_t index) {
    const std::string path = set.ranks[index].path;
    try {
      recording.ranks[index] = ToRecording(std::move(set.ranks[index]), notes[index]);
    } catch (const Error& error) {
      throw Error("{}: {}", path, error.what());
    }
  });
  for (const Notes& of_rank : notes) recording.notes.Merge(of_rank);
  return Assemble(std::move(recording), options);
}

}  // namespace

Maybe<int32_t> LikelyRank(const HostRank& rank, const ReadOptions& options) {
  return rank.rank && !options.rank_from_name ? rank.rank : RankFromFileName(rank.path);
}

Trace JoinPytorchFiles(std::vector<PytorchFile> files, const ReadOptions& options) {
  FileSet profiles;
  FileSet traces;
  std::vector<std::string> errors;
  for (PytorchFile& file : files) {
    FileSet& set = file.is_profile ? profiles : traces;
    std::move(file.ranks.begin(), file.ranks.end(), std::back_inserter(set.ranks));
    set.notes.Merge(file.notes);
    if (!file.why_unusable.empty()) errors.push_back(std::move(file.why_unusable));
  }
  DropFilesWithoutCalls(profiles);
  DropFilesWithoutCalls(traces);
  DropMergedCopies(profiles, errors, options);
  ShareTimeOrigin(profiles.ranks);
  JoinCaptures(profiles.ranks, options, profiles.notes);
  for (FileSet* set : {&profiles, &traces}) {
    for (const HostRank& rank : set->ranks) set->notes.Merge(rank.notes);
  }
  NoteOtherTraffic(profiles);
  if (traces.ranks.empty() || traces.RanksWithCalls() < profiles.RanksWithCalls()) {
    profiles.notes.Add(NoteId::kExecutionTracesLeftOut,
                       "The execution traces are left out, since the profiles cover more ranks.",
                       std::ssize(traces.ranks));
    Trace trace = AssembleSet(std::move(profiles), options);
    trace.format = kProfileFormatName;
    return trace;
  }
  if (!profiles.ranks.empty()) TakeTimes(traces, profiles);
  NoteOtherTraffic(traces);
  return AssembleSet(std::move(traces), options);
}

}  // namespace commreplay
