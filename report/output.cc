#include "report/output.h"

#include "report/render/shown.h"
#include "trace/base/error.h"
#include "trace/base/input_guard.h"
#include "trace/base/output_file.h"

namespace commreplay {

std::string RenderReport(const Output& output, const Report& report, const MessageCallback& print) {
  if (output.kind == Output::kJson) return report.json();
  if (output.kind == Output::kJunit) return report.junit();
  const Document document = report.document();
  std::string rendered = Render(document, output.format, output.table);
  if (output.is_delimited()) PrintWarningsAndNotes(document, print);
  return rendered;
}

void PrintWarningsAndNotes(const Document& document, const MessageCallback& print) {
  for (const Headline& headline : document.headlines) {
    if (headline.tone == Tone::kWarning || headline.tone == Tone::kBad) print(headline.text);
  }
  for (const Note& note : document.notes.entries()) print(ShowNote(note));
}

void WriteReport(const Output& output, const Report& report, const MessageCallback& print) {
  if (!output.path) {
    WriteStandardOutput(RenderReport(output, report, print));
    return;
  }
  RefuseToOverwriteInput(*output.path);  // Bad usage, which gets no report.
  const std::string contents = RenderReport(output, report, print);
  try {
    WriteFile(*output.path, contents);
  } catch (const Error& error) {
    FallBackToStandardOutput(error.what(), [&] { WriteStandardOutput(contents); });
  }
}

void FallBackToStandardOutput(std::string_view fault, const std::function<void()>& write) {
  try {
    write();
  } catch (const Error& error) {
    throw Error("{}\n{}", fault, error.what());
  }
  throw Error("{}; the report is on standard output", fault);
}

}  // namespace commreplay
