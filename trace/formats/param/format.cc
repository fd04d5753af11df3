#include "trace/formats/common/format.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/job.h"
#include "trace/formats/param/rank_view.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

bool LooksLikeParam(const InputFile& file) {
  const std::string_view head = Trim(file.head());
  if (head == "[]") return RankFromFileName(file.path()).has_value();
  if (head.starts_with('[')) {
    for (const std::string_view key : LeadingJsonKeys(head)) {
      if (Lowercase(key) == "comms" || Lowercase(key) == "compute") return true;
    }
  }
  // Damaged, printed from Python, or with something in front.
  constexpr size_t kFirstEntryBytes = 200;
  const std::string_view start = head.substr(0, kFirstEntryBytes);
  return Contains(start, "{\"comms\"") || Contains(start, "{'comms'") ||
         Contains(start, " \"comms\": \"");
}

// The rank that a lone file is from, if it can be from just one.
Maybe<int32_t> OwnerOf(const ParamScript& script, Notes& notes) {
  const Maybe<int32_t> named = RankFromFileName(script.recording.path);
  if (named && *named < JobSizeShownBy(script.recording) && RunsWholeScript(script, *named)) {
    return named;
  }
  const auto transfer = std::find_if(script.issues.begin(), script.issues.end(),
                                     [](const auto& issue) { return issue.only_rank; });
  const int32_t rank = transfer == script.issues.end() ? 0 : *transfer->only_rank;
  if (!RunsWholeScript(script, rank)) return {};
  NoteAssumedRank(rank, notes);
  return rank;
}

// By rank: whether an entry names it. All the others run the same entries.
std::vector<bool> NamedRanks(const ParamScript& script, int32_t job_size) {
  std::vector<bool> named(job_size, false);
  const auto name = [&](Maybe<int32_t> rank) {
    if (rank && *rank < job_size) named[*rank] = true;
  };
  for (const Group& group : script.recording.groups) std::ranges::for_each(group.members, name);
  for (const ParamScript::Issue& issue : script.issues) name(issue.only_rank);
  return named;
}

void AddEveryRank(ParamScript script, Recording& recording) {
  const int32_t job_size = JobSizeShownBy(script.recording);
  if (std::ssize(script.issues) * job_size > kMaxCallsPerRank) {
    throw Error("{}: {} for each of {} are too many for one file; give each rank its own",
                script.recording.path, Plural(std::ssize(script.issues), "call"),
                Plural(job_size, "rank"));
  }
  recording.notes.Add(NoteId::kFileServesAllRanks,
                      "The file holds calls of several ranks, so it is read as serving them all.");
  script.recording.world_size = job_size;
  const std::vector<bool> named = NamedRanks(script, job_size);
  std::vector<int32_t> others;
  for (int32_t rank = 0; rank < job_size; ++rank) {
    if (named[rank]) {
      recording.ranks.push_back(RankViewOf(script, {&rank, 1}));
    } else {
      others.push_back(rank);
    }
  }
  if (others.empty()) return;
  recording.ranks.push_back(RankViewOf(std::move(script), others));
}

void AddRank(ParamScript script, int32_t rank, Recording& recording) {
  const int64_t calls = std::ssize(script.issues);
  recording.ranks.push_back(RankViewOf(std::move(script), {&rank, 1}));
  recording.notes.Add(NoteId::kOtherRanksEntries,
                      "Skipped entries that are for another rank than their file's, as PARAM does.",
                      calls - std::ssize(recording.ranks.back().program.calls));
}

Trace JoinScripts(std::vector<ParamScript> scripts, const ReadOptions& options) {
  Recording recording{.why_empty = "A PARAM trace needs entries whose \"comms\" names an op."};
  // Which entries a file's rank runs depends on the rank, so that comes first.
  const bool goes_by_name = scripts.size() > 1 || options.rank_from_name;
  for (ParamScript& script : scripts) {
    recording.notes.Merge(script.notes);
    const Maybe<int32_t> rank =
        goes_by_name ? RankFromFileName(script.recording.path) : OwnerOf(script, recording.notes);
    if (rank) {
      AddRank(std::move(script), *rank, recording);
    } else if (goes_by_name) {
      throw Error("{}: the rank is not known; put it in the file's name, as in 3.json",
                  script.recording.path);
    } else {
      AddEveryRank(std::move(script), recording);
    }
  }
  const ResolvedJob job = ResolveJob(recording, options);
  for (RankRecording& rank : recording.ranks) PeersToPositions(rank, job.size, recording.notes);
  return AssembleResolved(std::move(recording), job);
}

}  // namespace

Format ParamFormat() { return MakeFormat<ParseParamScript, JoinScripts>("param", LooksLikeParam); }

}  // namespace commreplay
