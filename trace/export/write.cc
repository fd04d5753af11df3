#include "trace/export/write.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/edit.h"
#include "trace/export/chakra.h"
#include "trace/export/param.h"
#include "trace/formats/common/pytorch_buffers.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"

namespace commreplay {
namespace {

// Summed over ranks. PARAM's format implies PyTorch's buffers.
int64_t CountCallsThatSayHowTheyRan(const Trace& trace, ExportFormat format) {
  std::vector<int64_t> by_program;
  by_program.reserve(trace.programs.size());
  for (const Program& program : trace.programs) {
    by_program.push_back(std::ranges::count_if(program.calls, [&](const Call& call) {
      const bool is_implied =
          format == ExportFormat::kParam && call.buffers == BuffersInPytorch(call.op);
      return call.choice != Choice() || (call.buffers != Buffers::kUnknown && !is_implied);
    }));
  }
  int64_t count = 0;
  for (const RankTrace& rank : trace.ranks) count += by_program[rank.program];
  return count;
}

}  // namespace

ExportFormat ExportFormatOfPath(const std::string& path) {
  const std::string name = Lowercase(path);
  for (const std::string_view other : {".gz", ".et", ".csv", ".tsv", ".txt", ".md", ".html", "/"}) {
    if (!name.ends_with(other)) continue;
    throw Error(
        "{}: a trace is written as .ctrace or .json, or as a folder with --to param or chakra",
        path);
  }
  return name.ends_with(".json") ? ExportFormat::kJson : ExportFormat::kCtrace;
}

Notes ExportTrace(const Trace& trace, ExportFormat format, const std::string& path) {
  Notes notes = trace.notes;
  if (format == ExportFormat::kCtrace || format == ExportFormat::kJson) {
    WriteFile(path, format == ExportFormat::kJson ? EncodeCtraceJson(trace) : EncodeCtrace(trace));
    return notes;
  }
  RequireRoomForCalls(CountCalls(trace));
  if (trace.coverage.end == RecordingEnd::kSnapshot) {
    notes.Add(NoteId::kUnfinishedCallsExported,
              "Unfinished calls are written like any other, so the files do not show where the "
              "job hung; a .ctrace keeps that.",
              CountUnfinished(trace));
  }
  notes.Add(
      NoteId::kExportedWithoutChoices,
      "The files do not say what NCCL chose for a call, or whether it ran in place; a .ctrace "
      "keeps that.",
      CountCallsThatSayHowTheyRan(trace, format));
  WriteFolder(path, [&](const std::string& folder) {
    if (format == ExportFormat::kParam) {
      WriteParam(trace, folder, notes);
    } else {
      WriteChakra(trace, folder + "/trace", notes);
    }
  });
  return notes;
}

}  // namespace commreplay
