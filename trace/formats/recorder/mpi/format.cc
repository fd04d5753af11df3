#include <algorithm>
#include <utility>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/formats/common/format.h"
#include "trace/formats/common/mpi/work.h"
#include "trace/formats/recorder/mpi/calls.h"
#include "trace/formats/recorder/mpi/parse.h"

namespace commreplay {
namespace mpi_recording {
namespace {

// Beside the job there may be processes that only started MPI, such as a script's helpers.
bool IsBystander(const Process& process) {
  return process.rank < 0 ||
         (process.world_size <= 1 && std::ranges::none_of(process.calls, &MpiCall::is_replayed));
}

void RequireOneRun(std::span<const Process> processes) {
  const auto twin = std::ranges::adjacent_find(processes, [](const Process& a, const Process& b) {
    return a.rank == b.rank || a.world_size != b.world_size;
  });
  if (twin == processes.end()) return;
  throw Error("{} and {} are from different runs; give the files of one, which are of one age",
              twin->path, std::next(twin)->path);
}

// Of the calls in a wait that never ended, those with all their members cannot have held it up,
// unless there is no other.
void MarkUnfinished(const Process& process, std::span<const MpiOperation> operations,
                    const CallOrder& order, RankRecording& rank, Notes& notes) {
  const auto lacks_member = [&](int32_t index) {
    const MpiCall& call = process.calls[index];
    return call.is_stuck() && !operations[*call.operation].is_whole;
  };
  const bool any_lacks_member = std::ranges::any_of(order.calls, lacks_member);
  for (const int32_t index : order.calls) {
    if (any_lacks_member ? !lacks_member(index) : !process.calls[index].is_stuck()) continue;
    rank.program.calls[order.places[index]].block = rank.blocks.Enter(kNoBlock, kUnfinishedBlock);
    notes.Add(NoteId::kUnfinishedCalls, "Calls had not ended; `commreplay check` says why.");
  }
}

RankRecording RankOf(const Process& process, const CallOrder& order, ProcessWork work,
                     CallTranslator& translator, Notes& notes) {
  RankRecording rank{.path = process.path,
                     .rank = process.rank,
                     .world_size = process.world_size,
                     .host = process.host,
                     .clock = Clock::kHost,
                     .work = std::move(work.graph),
                     .work_origin_ns = work.origin_ns};
  int64_t non_blocking = 0;
  for (int32_t place = 0; place < std::ssize(order.calls); ++place) {
    const MpiCall& from = process.calls[order.calls[place]];
    Call call = translator.Translate(process, from, rank);
    call.coalesced = order.LaunchAt(place);
    call.wait_after = work.wait_after[place];
    rank.program.calls.push_back(call);
    rank.times.push_back({.start_ns = from.start_ns});
    if (from.completed_ns) rank.times.back().duration_ns = *from.completed_ns - from.start_ns;
    non_blocking += from.is_blocking ? 0 : 1;
  }
  notes.Add(NoteId::kAsyncTimesIncludeSlack,
            "A non-blocking call is timed until its wait returned, though its data may have moved "
            "long before.",
            non_blocking);
  return rank;
}

Trace JoinProcesses(std::vector<ParsedProcess> parsed, const ReadOptions& options) {
  Recording recording{.why_empty = "The processes made no MPI call that can be replayed."};
  std::vector<RecordedProcess> files;
  std::vector<Process> processes;
  for (ParsedProcess& one : parsed) {
    const RecordedProcess& file = one.file;
    Process& process = one.process;
    const bool has_opened = file.header.opened_ns != 0;
    if (!IsBystander(process) || !has_opened || file.header.stop == record::Stop::kUnsupported) {
      files.push_back(file);
    }
    recording.notes.Merge(one.notes);
    // A process whose window never opened knows nothing of its rank's calls.
    if (IsBystander(process) || !has_opened) continue;
    process.opened_ns = UnixNs(file, file.header.opened_ns);
    processes.push_back(std::move(process));
  }
  const RecordingEnd end = NoteHowRecordingEnded(files, recording.notes);
  const Trimming trimming{
      .start = std::ranges::any_of(files, HasLateWindow),
      .end = end == RecordingEnd::kWindow || (options.salvage && end == RecordingEnd::kSnapshot),
      .job_exited = end == RecordingEnd::kProcessExit};
  recording.coverage.end = trimming.end ? RecordingEnd::kWindow : end;
  std::ranges::stable_sort(processes, {}, &Process::rank);
  RequireOneRun(processes);

  const std::vector<MpiOperation> operations = FindOperations(processes, trimming, recording.notes);
  const std::vector<std::vector<Event>> histories = PlayHistory(processes, operations);
  CallTranslator translator(processes, operations, recording.notes);
  for (int32_t index = 0; index < std::ssize(processes); ++index) {
    const Process& process = processes[index];
    const CallOrder order = OrderCalls(process, histories[index]);
    RankRecording& rank = recording.ranks.emplace_back(RankOf(
        process, order, WorkOf(processes, index, operations, histories[index], order, trimming),
        translator, recording.notes));
    if (recording.coverage.end == RecordingEnd::kSnapshot) {
      MarkUnfinished(process, operations, order, rank, recording.notes);
    }
  }
  return Assemble(std::move(recording), options);
}

}  // namespace
}  // namespace mpi_recording

Format MpiRecorderFormat() {
  return MakeFormat<mpi_recording::ParseProcess, mpi_recording::JoinProcesses>(
      "recorded-mpi",
      [](const InputFile& file) { return IsRecorderFile(file, record::Source::kMpi); });
}

}  // namespace commreplay
