#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/formats/common/format.h"
#include "trace/formats/recorder/nccl/gpu.h"

namespace commreplay {
namespace {

bool IsPluginFile(const InputFile& file) { return IsRecorderFile(file, record::Source::kNccl); }

// A job need not have a communicator of all its ranks. The launcher's numbers are believed if each
// process has one GPU and a number of its own, in a job that holds every communicator.
void NumberAsLauncher(std::span<PluginFile> files) {
  std::set<int32_t> ranks;
  std::set<int32_t> sizes;
  for (const PluginFile& file : files) {
    if (file.gpus.empty()) continue;
    const record::FileHeader& header = file.process.header;
    const auto fits = [&](const Communicator& own) { return *own.size <= header.launcher_size; };
    sizes.insert(header.launcher_size);
    if (file.gpus.size() > 1 || header.launcher_rank < 0 || sizes.size() > 1 ||
        !ranks.insert(header.launcher_rank).second ||
        !std::ranges::all_of(file.gpus[0].rank.communicators, fits)) {
      return;
    }
  }
  for (PluginFile& file : files) {
    for (PluginGpu& gpu : file.gpus) {
      gpu.rank.recording.rank = file.process.header.launcher_rank;
      gpu.rank.recording.world_size = file.process.header.launcher_size;
    }
  }
}

// NCCL launches a group's collectives in order of size, and the trace keeps that of their issue.
void SortSequences(std::span<PluginCall> launch) {
  std::map<int32_t, std::multiset<int64_t>> by_slot;
  for (const PluginCall& own : launch) {
    if (own.call.sequence) by_slot[own.call.group_slot].insert(*own.call.sequence);
  }
  for (PluginCall& own : launch) {
    std::multiset<int64_t>& left = by_slot[own.call.group_slot];
    if (own.call.sequence) own.call.sequence = left.extract(left.begin()).value();
  }
}

void AddTimes(std::span<const PluginCall> calls, RankRecording& recording, Notes& notes) {
  const bool has_gpu_times = std::ranges::any_of(
      calls, [](const PluginCall& own) { return own.time.start_ns.has_value(); });
  recording.clock = has_gpu_times ? Clock::kDevice : Clock::kHost;
  recording.enqueue_times = !has_gpu_times;
  int64_t untimed = 0;
  for (const PluginCall& own : calls) {
    recording.times.push_back(has_gpu_times ? own.time : CallTime{.start_ns = own.launch_ns});
    untimed += own.time.duration_ns || own.is_unfinished ? 0 : 1;
  }
  if (has_gpu_times) {
    notes.Add(NoteId::kUntimedCalls,
              "NCCL gave no times for some calls. It has none for copy engines and for sends to "
              "oneself; in 2.29 and 2.30, for broadcasts unless NCCL_ALLGATHERV_ENABLE=0; and "
              "before 2.31, for symmetric kernels.",
              untimed);
  } else {
    notes.Add(NoteId::kEnqueueTimesOnly,
              "The recording has no GPU times, only the moments at which calls were issued.",
              untimed);
  }
}

NcclRank RankOf(PluginGpu gpu, Notes& notes) {
  RankRecording& recording = gpu.rank.recording;
  notes.Add(NoteId::kWaitsFromGpuTimes,
            "The recorder sees neither compute nor waits. A call is taken to be waited for before "
            "the next one that starts after its end, with compute in the gap. If the job hid calls "
            "behind compute, its time depends less on their speed than a paced run shows.",
            InferWaitsFromTimes(gpu.calls));
  recording.program.calls.reserve(gpu.calls.size());
  int32_t coalesced = 0;
  for (const std::span<PluginCall> launch : SplitIntoLaunches(gpu.calls)) {
    for (PluginCall& own : launch) {
      if (IsPointToPoint(own.call.op)) own.call.sequence = {};
      if (launch.size() > 1) own.call.coalesced = coalesced;
      if (own.is_unfinished) own.call.block = recording.blocks.Enter(kNoBlock, kUnfinishedBlock);
    }
    if (launch.size() > 1) {
      SortSequences(launch);
      ++coalesced;
    }
    for (const PluginCall& own : launch) recording.program.calls.push_back(own.call);
  }
  if (!gpu.calls.empty()) AddTimes(gpu.calls, recording, notes);
  return std::move(gpu.rank);
}

Trace JoinPluginFiles(std::vector<PluginFile> files, const ReadOptions& options) {
  NumberAsLauncher(files);
  Notes notes;
  std::vector<RecordedProcess> processes;
  std::vector<PluginGpu> gpus;
  for (PluginFile& file : files) {
    notes.Merge(file.notes);
    processes.push_back(std::move(file.process));
    std::ranges::move(file.gpus, std::back_inserter(gpus));
  }
  RecordingEnd end = NoteHowRecordingEnded(processes, notes);
  if (options.salvage && end == RecordingEnd::kSnapshot) end = RecordingEnd::kWindow;
  if (end == RecordingEnd::kSnapshot) {
    for (PluginGpu& gpu : gpus) FindUnfinished(gpu.calls);
  }
  RebuildExchanges(
      gpus, {std::ranges::any_of(processes, HasLateWindow), end == RecordingEnd::kWindow}, notes);
  std::vector<NcclRank> ranks;
  for (PluginGpu& gpu : gpus) ranks.push_back(RankOf(std::move(gpu), notes));
  Recording recording = PlaceRanks(std::move(ranks), std::move(notes), options);
  recording.coverage.end = end;
  recording.why_empty = "NCCL reports no collective that is empty or has only one rank.";
  Trace trace = Assemble(std::move(recording), options);
  trace.notes.Add(
      NoteId::kUnfinishedCalls,
      fmt::format("Some calls had not finished; they are in the block \"{}\".", kUnfinishedBlock),
      CountUnfinished(trace));
  return trace;
}

}  // namespace

Format NcclRecorderFormat() {
  return MakeFormat<ParsePluginFile, JoinPluginFiles>("recorded-nccl", IsPluginFile);
}

}  // namespace commreplay
