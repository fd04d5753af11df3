// Nsight Systems' SQLite export. See docs/formats-nsight.md.

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/formats/common/format.h"
#include "trace/formats/nsight/mpi_communicators.h"
#include "trace/formats/nsight/ranks.h"

namespace commreplay {
namespace {

struct ExportedRanks {
  std::vector<CapturedRank> ranks;
  Notes notes;
};

// The tables' names may lie anywhere in the file, so only parsing tells an export.
bool IsSqlite(const InputFile& file) { return file.head().starts_with(kSqliteMagic); }

// A trace has one clock, so it holds NCCL's calls or MPI's.
void NoteMpiBesideNccl(int64_t calls, Notes& notes) {
  notes.Add(NoteId::kNonNcclCalls,
            "Skipped MPI's calls, since the job also calls NCCL; their time counts as the host's.",
            calls);
}

bool UsesNccl(const CapturedProcess& process) {
  return !process.nccl.empty() ||
         std::ranges::any_of(process.kernels, [](const TrafficKernel& one) {
           return one.traffic.library == Library::kBackend;
         });
}

// The launcher's variables may count nodes, if nsys ran a launcher of its own on each.
void TakeLaunchersRank(const NsightCapture& capture, NcclRank& rank) {
  if (rank.recording.rank && rank.recording.rank != capture.rank) return;
  for (const Communicator& communicator : rank.communicators) {
    if (capture.world_size && communicator.size.value_or(0) > *capture.world_size) return;
  }
  rank.recording.rank = capture.rank;
  if (!rank.recording.world_size) rank.recording.world_size = capture.world_size;
}

ExportedRanks ParseExport(const InputFile& file, const ReadOptions& /*options*/) {
  NsightTables tables(file);
  NsightCapture capture = ReadCapture(tables);
  capture.path = file.path();
  std::vector<CapturedRank> ranks;
  for (auto& [id, process] : capture.processes) {
    const int64_t mpi_calls = CountMpiCalls(process);
    std::vector<CapturedRank> own;
    if (mpi_calls == 0 || UsesNccl(process)) own = NcclRanksOf(capture, process);
    if (!own.empty()) {
      NoteMpiBesideNccl(mpi_calls, capture.notes);
    } else if (process.mpi_rank || !process.mpi.empty()) {
      own.push_back(MpiRankOf(capture, process));
    }
    if (own.size() == 1) {
      own[0].placed.recording.rank = process.mpi_rank;
      own[0].placed.recording.world_size = MpiWorldSize(process);
    }
    std::ranges::move(own, std::back_inserter(ranks));
    process = {};
  }
  if (ranks.size() == 1) TakeLaunchersRank(capture, ranks[0].placed);
  return {std::move(ranks), std::move(capture.notes)};
}

// A split's range gives neither its size nor a position. Its members' keys do, if all are there.
void SizeSplits(std::span<CapturedRank> ranks) {
  std::map<std::string, std::set<std::pair<int64_t, int32_t>>> keys;  // By communicator.
  for (const CapturedRank& rank : ranks) {
    for (const auto& [id, key] : rank.splits) keys[id].insert(key);
  }
  for (CapturedRank& rank : ranks) {
    for (Communicator& communicator : rank.placed.communicators) {
      const auto key = rank.splits.find(communicator.id);
      if (communicator.size || communicator.id.empty() || key == rank.splits.end()) continue;
      const auto& all = keys[communicator.id];
      communicator.size = static_cast<int32_t>(all.size());
      communicator.position =
          static_cast<int32_t>(std::distance(all.begin(), all.find(key->second)));
    }
  }
}

// As far as anything shows.
bool HoldsWholeJob(std::span<const CapturedRank> ranks) {
  return std::ranges::all_of(ranks, [&](const CapturedRank& rank) {
    const auto fits = [&](Maybe<int32_t> size) { return size.value_or(0) <= std::ssize(ranks); };
    const RankRecording& recording = rank.placed.recording;
    return fits(recording.world_size) && recording.rank.value_or(0) < std::ssize(ranks) &&
           std::ranges::all_of(rank.placed.communicators, fits, &Communicator::size);
  });
}

// Ranks that nothing states come from the files' names or, failing those, as in NCCL's logs.
Recording NumberRanks(std::vector<NcclRank> ranks, Notes notes, const ReadOptions& options) {
  const auto all = [&](const auto& test) { return std::ranges::all_of(ranks, test); };
  std::set<std::string_view> paths;
  for (const NcclRank& rank : ranks) paths.insert(rank.recording.path);
  const bool names_serve =
      paths.size() == ranks.size() && all([&](const NcclRank& rank) {
        return std::ranges::none_of(
                   rank.communicators,
                   [](const Communicator& one) { return one.position.has_value(); }) &&
               (ranks.size() == 1 || rank.recording.rank || RankFromFileName(rank.recording.path));
      });
  if (!names_serve && !all([](const NcclRank& rank) { return rank.recording.rank.has_value(); })) {
    for (NcclRank& rank : ranks) rank.recording.rank = rank.recording.world_size = {};
    return PlaceRanks(std::move(ranks), std::move(notes), options);
  }
  Recording recording{.notes = std::move(notes)};
  for (NcclRank& rank : ranks) {
    NameGroups(rank);
    recording.ranks.push_back(std::move(rank.recording));
  }
  return recording;
}

// A communicator of unrecorded size is the whole job, unless all ranks are there to show that only
// some use its id.
void HintUnsizedGroups(Recording& recording, const std::set<std::string>& ids, bool is_whole_job) {
  std::map<std::string, int64_t> users;
  for (const RankRecording& rank : recording.ranks) {
    for (const Group& group : rank.groups) ++users[group.name];
    const Maybe<int32_t> number = rank.rank ? rank.rank : RankFromFileName(rank.path);
    is_whole_job = is_whole_job && number.value_or(0) < std::ssize(recording.ranks);
  }
  int64_t assumed = 0;
  for (RankRecording& rank : recording.ranks) {
    for (const Call& call : rank.program.calls) {
      const Group& group = rank.groups[call.group_slot];
      if (group.size) continue;
      GroupHints& hints = rank.hints[call.group_slot];
      hints.least_size = std::max(hints.least_size, call.peer.value_or(0) + 1);
      hints.name_is_unique = is_whole_job && ids.contains(group.name) &&
                             users[group.name] < std::ssize(recording.ranks);
      assumed += hints.name_is_unique ? 0 : 1;
      rank.groups_guessed = true;
    }
  }
  recording.notes.Add(NoteId::kWholeJobAssumed,
                      "Communicators of unrecorded size are taken to be the whole job; to record "
                      "their sizes, start the capture before they are made, or add -t nccl.",
                      assumed);
}

void SetNcclSizes(Recording& recording, const ResolvedJob& job) {
  for (RankRecording& rank : recording.ranks) {
    try {
      for (Call& call : rank.program.calls) {
        const Maybe<int64_t> share_bytes = Bytes(call);
        if (share_bytes) SetShare(call, *share_bytes, SizeOf(rank.groups[call.group_slot], job));
      }
    } catch (const Error& error) {
      throw Error("{}: {}", rank.path, error.what());
    }
  }
}

Trace JoinExports(std::vector<ExportedRanks> files, const ReadOptions& options) {
  std::vector<CapturedRank> ranks;
  Notes notes;
  for (ExportedRanks& file : files) {
    std::ranges::move(file.ranks, std::back_inserter(ranks));
    notes.Merge(file.notes);
    notes.Add(NoteId::kFilesWithoutCalls, "Skipped databases that hold no call of NCCL or MPI.",
              file.ranks.empty() ? 1 : 0);
  }
  const bool uses_mpi = std::ranges::all_of(ranks, &CapturedRank::uses_mpi);
  std::erase_if(ranks, [&](const CapturedRank& rank) {
    if (rank.uses_mpi && !uses_mpi) NoteMpiBesideNccl(std::ssize(rank.mpi.calls), notes);
    return rank.uses_mpi && (!uses_mpi || (rank.mpi.calls.empty() && !rank.placed.recording.rank));
  });
  const bool is_whole_job = HoldsWholeJob(ranks);
  if (is_whole_job) SizeSplits(ranks);
  std::set<std::string> ids;
  std::vector<NcclRank> placed;
  std::vector<CapturedMpi> mpi;
  for (CapturedRank& rank : ranks) {
    for (const Communicator& communicator : rank.placed.communicators) ids.insert(communicator.id);
    placed.push_back(std::move(rank.placed));
    if (!rank.mpi.calls.empty()) mpi.push_back(std::move(rank.mpi));
  }
  Recording recording = NumberRanks(std::move(placed), std::move(notes), options);
  recording.why_empty =
      "Nsight Systems records NCCL's calls with -t cuda,nvtx, and MPI's with -t mpi.";
  HintUnsizedGroups(recording, ids, is_whole_job);
  const ResolvedJob job = ResolveJob(recording, options);
  if (uses_mpi) {
    // Numbering keeps the ranks' order, but may drop those without calls.
    for (int64_t index = 0; index < std::ssize(recording.ranks); ++index) {
      if (recording.ranks[index].program.calls.empty()) mpi.emplace(mpi.begin() + index);
    }
    SetMpiSizes(recording, mpi, job);
    OrderMpiCalls(recording, mpi, job);
  } else {
    SetNcclSizes(recording, job);
  }
  return AssembleResolved(std::move(recording), job);
}

}  // namespace

void SetShare(Call& call, int64_t share_bytes, Maybe<int32_t> group_size) {
  SetBuffers(call, share_bytes, group_size.value_or(2));
  if (group_size) return;
  for (Maybe<int64_t>* bytes : {&call.in_bytes, &call.out_bytes}) {
    if (*bytes != share_bytes) *bytes = {};
  }
}

Format NsightFormat() {
  return MakeFormat<ParseExport, JoinExports>(
      "nsight", IsSqlite,
      "For NCCL's calls, export the report again with nsys export -t sqlite --include-json true -f "
      "true. NCCL gives sizes from 2.16 on, in a capture with -t nvtx. For MPI's calls, run the "
      "job under `commreplay record`.");
}

}  // namespace commreplay
