#include "trace/formats/pytorch/join.h"

#include <algorithm>
#include <iterator>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/parallel.h"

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
  if (set.RanksWithCalls() == 0) return;
  const size_t dropped = std::erase_if(
      set.ranks, [](const HostRank& rank) { return rank.calls.empty() && !rank.rank; });
  set.notes.Add(NoteId::kFilesWithoutCalls,
                "PyTorch files with neither calls nor a rank are left out.",
                static_cast<int64_t>(dropped));
}

void TakeTimes(FileSet& traces, const FileSet& profiles) {
  int64_t timed = 0;
  for (HostRank& trace : traces.ranks) timed += TakeTimesFromProfile(trace, profiles.ranks) ? 1 : 0;
  // What both files of a rank have to say counts once.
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
  Recording recording{
      .notes = std::move(set.notes),
      .why_empty =
          "No torch.distributed call was recorded. The job may have run on one GPU, or the "
          "recording may have missed the calls: it needs ProfilerActivity.CPU, and active steps."};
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

Trace JoinPytorchFiles(std::vector<PytorchFile> files, const ReadOptions& options) {
  FileSet profiles;
  FileSet traces;
  for (PytorchFile& file : files) {
    FileSet& set = file.is_profile ? profiles : traces;
    std::move(file.ranks.begin(), file.ranks.end(), std::back_inserter(set.ranks));
    set.notes.Merge(file.notes);
  }
  DropFilesWithoutCalls(profiles);
  DropFilesWithoutCalls(traces);
  ShareTimeOrigin(profiles.ranks);
  if (traces.ranks.empty() || traces.RanksWithCalls() < profiles.RanksWithCalls()) {
    profiles.notes.Add(NoteId::kExecutionTracesLeftOut,
                       "The execution traces are left out, since the profiles cover more ranks.",
                       std::ssize(traces.ranks));
    Trace trace = AssembleSet(std::move(profiles), options);
    trace.format = kProfileFormatName;
    return trace;
  }
  if (!profiles.ranks.empty()) TakeTimes(traces, profiles);
  return AssembleSet(std::move(traces), options);
}

}  // namespace commreplay
