#include "trace/export/write.h"

#include <string_view>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/export/chakra.h"
#include "trace/export/param.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"

namespace commreplay {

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
  if (trace.coverage.end == RecordingEnd::kSnapshot) {
    notes.Add(NoteId::kUnfinishedCallsExported,
              "Unfinished calls are written like any other, so the files do not show where the "
              "job hung; a .ctrace keeps that.",
              CountUnfinished(trace));
  }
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
