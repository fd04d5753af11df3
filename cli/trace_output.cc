#include "cli/trace_output.h"

#include "cli/messages.h"
#include "report/render/shown.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/base/output_folder.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/export/chakra.h"
#include "trace/export/param.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"

namespace commreplay {
namespace {

void PrintNotes(const Notes& notes) {
  for (const Note& note : notes.entries()) PrintMessage(ShowNote(note));
}

// A name that promises another format must not get a .ctrace file.
std::string FormatOfPath(const std::string& path) {
  const std::string name = Lowercase(path);
  for (const std::string_view other : {".gz", ".et", ".csv", ".tsv", ".txt", ".md", ".html", "/"}) {
    if (!name.ends_with(other)) continue;
    throw Error(
        "{}: a trace is written as .ctrace or .json, or as a folder with --to param or chakra",
        path);
  }
  return name.ends_with(".json") ? "json" : "ctrace";
}

}  // namespace

FlagGroup TraceOutputFlags() {
  return {"Writing the trace",
          {{"output", "PATH", "The file to write; for param and chakra, the folder.", {"o"}},
           {"to", "ctrace|json|param|chakra",
            "The format: json if the path ends in .json, and else ctrace. param is for PARAM's "
            "commsTraceReplay, and chakra for ASTRA-sim."}}};
}

void WriteTrace(const Arguments& arguments, const Trace& trace) {
  const std::string path = *arguments.Text("output");
  if (path.empty()) throw Error("--output needs a path");
  const std::string format = arguments.Has("to") ? *arguments.Text("to") : FormatOfPath(path);
  Notes notes = trace.notes;
  if ((format == "param" || format == "chakra") && trace.coverage.end == RecordingEnd::kSnapshot) {
    notes.Add(NoteId::kUnfinishedCallsExported,
              "Unfinished calls are written like any other, so the files do not show where the "
              "job hung; a .ctrace keeps that.",
              CountUnfinished(trace));
  }
  if (format == "param") {
    WriteFolder(path, [&](const std::string& folder) { WriteParam(trace, folder, notes); });
  } else if (format == "chakra") {
    WriteFolder(path,
                [&](const std::string& folder) { WriteChakra(trace, folder + "/trace", notes); });
  } else {
    WriteFile(path, format == "json" ? EncodeCtraceJson(trace) : EncodeCtrace(trace));
  }
  PrintNotes(notes);
}

}  // namespace commreplay
