#include "trace/formats/common/format.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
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

// The stated size, or else the least that holds every rank that the files name.
int32_t JobSize(std::span<const ParamScript> scripts) {
  auto size = static_cast<int32_t>(scripts.size());
  Maybe<int32_t> stated;
  for (const ParamScript& script : scripts) {
    if (script.recording.world_size) stated = script.recording.world_size;
    for (const Group& group : script.recording.groups) {
      size = std::max(size, group.size.value_or(1));
      for (const int32_t member : group.members) size = std::max(size, member + 1);
    }
    for (size_t index = 0; index < script.issues.size(); ++index) {
      size = std::max({size, script.issues[index].only_rank.value_or(0) + 1,
                       script.recording.program.calls[index].peer.value_or(0) + 1});
    }
  }
  return stated.value_or(size);
}

// The rank that a lone file is from, if it can be from just one.
Maybe<int32_t> OwnerOf(const ParamScript& script, int32_t job_size, Notes& notes) {
  const Maybe<int32_t> named = RankFromFileName(script.recording.path);
  if (named && *named < job_size && RunsWholeScript(script, *named)) return named;
  const auto transfer = std::find_if(script.issues.begin(), script.issues.end(),
                                     [](const auto& issue) { return issue.only_rank; });
  const int32_t rank = transfer == script.issues.end() ? 0 : *transfer->only_rank;
  if (!RunsWholeScript(script, rank)) return {};
  notes.Add(NoteId::kRankAssumed,
            fmt::format("The file does not say whose it is; it is read as rank {}'s.", rank));
  return rank;
}

void AddEveryRank(const ParamScript& script, int32_t job_size, Recording& recording) {
  if (std::ssize(script.issues) * job_size > kMaxCallsPerRank) {
    throw Error("{}: {} for each of {} are too many for one file; give each rank its own",
                script.recording.path, Plural(std::ssize(script.issues), "call"),
                Plural(job_size, "rank"));
  }
  recording.notes.Add(NoteId::kFileServesAllRanks,
                      "The file holds calls of several ranks, so it is read as serving them all.");
  for (int32_t rank = 0; rank < job_size; ++rank) {
    recording.ranks.push_back(RankViewOf(script, rank, job_size, recording.notes));
  }
}

void AddRank(ParamScript script, Maybe<int32_t> rank, int32_t job_size, Recording& recording) {
  if (!rank) {
    throw Error("{}: the rank is not known; put it in the file's name, as in 3.json",
                script.recording.path);
  }
  const int64_t calls = std::ssize(script.issues);
  recording.ranks.push_back(RankViewOf(std::move(script), *rank, job_size, recording.notes));
  recording.notes.Add(NoteId::kOtherRanksEntries,
                      "Skipped entries that are for another rank than their file's, as PARAM does.",
                      calls - std::ssize(recording.ranks.back().program.calls));
}

Trace JoinScripts(std::vector<ParamScript> scripts, const ReadOptions& options) {
  Recording recording{.why_empty = "A PARAM trace needs entries whose \"comms\" names an op."};
  const int32_t job_size = JobSize(scripts);
  for (ParamScript& script : scripts) {
    recording.notes.Merge(script.notes);
    const bool goes_by_name = scripts.size() > 1 || options.rank_from_name;
    const Maybe<int32_t> rank = goes_by_name ? RankFromFileName(script.recording.path)
                                             : OwnerOf(script, job_size, recording.notes);
    if (rank || goes_by_name) {
      AddRank(std::move(script), rank, job_size, recording);
    } else {
      AddEveryRank(script, job_size, recording);
    }
  }
  return Assemble(std::move(recording), options);
}

}  // namespace

Format ParamFormat() { return MakeFormat<ParseParamScript, JoinScripts>("param", LooksLikeParam); }

}  // namespace commreplay
