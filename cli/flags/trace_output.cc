#include "cli/flags/trace_output.h"

#include "cli/messages.h"
#include "report/render/shown.h"
#include "trace/base/error.h"
#include "trace/export/write.h"

namespace commreplay {
namespace {

ExportFormat FormatFrom(const Arguments& arguments, const std::string& path) {
  const std::optional<std::string> name = arguments.Text("to");
  if (!name) return ExportFormatOfPath(path);
  if (name == "param") return ExportFormat::kParam;
  if (name == "chakra") return ExportFormat::kChakra;
  return name == "json" ? ExportFormat::kJson : ExportFormat::kCtrace;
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
  const Notes notes = ExportTrace(trace, FormatFrom(arguments, path), path);
  for (const Note& note : notes.entries()) PrintMessage(ShowNote(note));
}

}  // namespace commreplay
