#include "trace/formats/common/format.h"

#include <fmt/core.h>

#include <span>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/job.h"
#include "trace/formats/pytorch/flight_recorder/dump.h"
#include "trace/formats/pytorch/flight_recorder/pickle.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

bool LooksLikeDump(const InputFile& file) {
  const std::string_view head = file.head();
  if (IsPickle(head)) {
    const std::string_view name = FileName(file.path());
    return Contains(head, "pg_config") || Contains(head, "profiling_name") ||
           Contains(head.substr(0, 64), "entries") || Contains(name, "trace_rank") ||
           Contains(name, "_dump_");
  }
  return HasLeadingJsonKey(head, {"comm_lib_version", "nccl_comm_state", "pg_status"}) ||
         (HasLeadingJsonKey(head, {"entries", "pg_config", "profiling_name"}) &&
          (Contains(head, "\"profiling_name\"") || Contains(head, "\"pg_config\"")));
}

// Sets the buffers and roots that follow from the resolved groups and rank.
void CompleteCalls(std::span<const int32_t> calls_as_root, RankRecording& recording) {
  for (Call& call : recording.program.calls) {
    const Maybe<int32_t> size = recording.groups[call.group_slot].size;
    if (!size) continue;
    const bool lacks_whole =
        call.op == Op::kGather || call.op == Op::kScatter ||
        (call.op == Op::kAllGather && call.in_bytes == call.out_bytes);  // Gloo's coalesced form.
    const Maybe<int64_t> share_bytes = ShareBytes(call, *size);
    if (lacks_whole && share_bytes) SetBuffers(call, *share_bytes, *size);
  }
  for (const int32_t index : calls_as_root) {
    Call& call = recording.program.calls[index];
    call.peer = recording.hints[call.group_slot].is_whole_job
                    ? recording.rank
                    : PositionInGroup(recording.groups[call.group_slot], *recording.rank);
  }
}

Trace JoinDumps(std::vector<Dump> dumps, const ReadOptions& options) {
  Recording recording{.why_empty =
                          "The Flight Recorder keeps calls only if TORCH_FR_BUFFER_SIZE (in older "
                          "versions, TORCH_NCCL_TRACE_BUFFER_SIZE) is above 0."};
  NumberTorchcommsCalls(dumps, recording.notes);
  for (Dump& dump : dumps) {
    recording.ranks.push_back(std::move(dump.recording));
    recording.notes.Merge(dump.notes);
  }
  recording.coverage.end = RecordingEnd::kSnapshot;
  recording.groups_span_job = true;
  const ResolvedJob job = ResolveJob(recording, options);
  for (size_t index = 0; index < dumps.size(); ++index) {
    CompleteCalls(dumps[index].calls_as_root, recording.ranks[index]);
  }
  Trace trace = AssembleResolved(std::move(recording), job);
  trace.notes.Add(NoteId::kUnfinishedCalls,
                  fmt::format("Some calls had not finished when the dumps were taken; they are in "
                              "the block \"{}\".",
                              kUnfinishedBlock),
                  CountUnfinished(trace));
  return trace;
}

}  // namespace

Format FlightRecorderFormat() {
  return MakeFormat<ParseDump, JoinDumps>(
      "flight-recorder", LooksLikeDump,
      "Older Flight Recorder dumps have no types; use a newer PyTorch, or its profiler.");
}

}  // namespace commreplay
