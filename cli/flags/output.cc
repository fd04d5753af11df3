#include "cli/flags/output.h"

#include <array>

#include "cli/messages.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

struct NamedFormat {
  std::string_view name;
  std::string_view extension;
  Output::Kind kind = Output::kDocument;
  DocumentFormat format = DocumentFormat::kText;
};

constexpr std::array<NamedFormat, 9> kFormats = {{
    {"text", ".txt"},
    {"json", ".json", Output::kJson},
    {"csv", ".csv", Output::kDocument, DocumentFormat::kCsv},
    {"tsv", ".tsv", Output::kDocument, DocumentFormat::kTsv},
    {"markdown", ".md", Output::kDocument, DocumentFormat::kMarkdown},
    {"markdown", ".markdown", Output::kDocument, DocumentFormat::kMarkdown},
    {"html", ".html", Output::kDocument, DocumentFormat::kHtml},
    {"html", ".htm", Output::kDocument, DocumentFormat::kHtml},
    {"junit", ".xml", Output::kJunit},
}};

void RefuseNeedlessTable(const Arguments& arguments, const NamedFormat& format) {
  if (format.kind != Output::kDocument && arguments.Has("table")) {
    throw Error("--table does not apply to {}; use --format csv, or leave it out", format.name);
  }
}

// --format has the last word. A file without an extension, such as /dev/stdout, gets text.
const NamedFormat& ChooseFormat(const Arguments& arguments, Junit junit) {
  const std::optional<std::string> name = arguments.Text("format");
  const std::string path = arguments.Text("output").value_or("");
  const std::string file_name = Lowercase(FileName(path));
  if (!name && !Contains(file_name, ".")) return kFormats.front();
  for (const NamedFormat& format : kFormats) {
    if (format.kind == Output::kJunit && junit == Junit::kNo) continue;
    if (name ? format.name == *name : file_name.ends_with(format.extension)) return format;
  }
  throw Error(
      "{}: the extension names no format; use .txt, .json, .csv, .tsv, .md{} or .html, or give "
      "--format",
      path, junit == Junit::kYes ? ", .xml" : "");
}

}  // namespace

Output StandardOutputFrom(const Arguments& arguments) {
  const NamedFormat& format =
      arguments.Has("format") ? ChooseFormat(arguments, Junit::kNo) : kFormats.front();
  RefuseNeedlessTable(arguments, format);
  return {format.kind, format.format, arguments.Text("table").value_or("")};
}

FlagGroup OutputFlags(Junit junit) {
  return {"Output",
          {{"format",
            junit == Junit::kYes ? "text|json|csv|tsv|markdown|html|junit"
                                 : "text|json|csv|tsv|markdown|html",
            "The form of the report. By default the extension of -o gives it, or it is text."},
           {"table", "NAME",
            "The table that CSV and TSV hold. Text, Markdown and HTML show that table alone, and "
            "whole. An unknown name lists the others."},
           {"output", "FILE", "Write the report to this file, not to standard output.", {"o"}}}};
}

Output OutputAsGiven(const Arguments& arguments, Junit junit) {
  const NamedFormat& format = ChooseFormat(arguments, junit);
  Output output{format.kind, format.format, arguments.Text("table").value_or(""),
                arguments.Text("output")};
  RefuseNeedlessTable(arguments, format);
  return output;
}

Output OutputFrom(const Arguments& arguments, Junit junit) {
  Output output = OutputAsGiven(arguments, junit);
  if (output.path) CheckWritable(*output.path);
  return output;
}

void WriteReport(const Output& output, const Report& report) {
  WriteReport(output, report, PrintMessage);
}

}  // namespace commreplay
