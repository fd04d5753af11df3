#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/flags/arguments.h"
#include "report/render/render.h"

namespace commreplay {

enum class Junit : bool { kNo, kYes };

// --format, --table and -o, for every command that writes a report.
FlagGroup OutputFlags(Junit junit = Junit::kNo);

// What those flags ask for.
struct Output {
  enum Kind : uint8_t { kDocument, kJson, kJunit };
  Kind kind = kDocument;
  DocumentFormat format = DocumentFormat::kText;  // Of a document.
  std::string table;                              // May be empty.
  std::optional<std::string> path;                // Else standard output.

  [[nodiscard]] bool is_delimited() const {
    return kind == kDocument && (format == DocumentFormat::kCsv || format == DocumentFormat::kTsv);
  }
  // Long tables are cut.
  [[nodiscard]] bool is_brief() const { return table.empty() && !is_delimited(); }
};

// An Error if the flags contradict each other or the file cannot be written, so call it before any
// long work.
Output OutputFrom(const Arguments& arguments, Junit junit = Junit::kNo);

// The forms of one report. Only the one asked for is made.
struct Report {
  std::function<Document()> document;
  std::function<std::string()> json;
  std::function<std::string()> junit;
};

void WriteReport(const Output& output, const Report& report);

// CSV and TSV have no place for warnings and notes, so WriteReport sends them to standard error.
void PrintWarningsAndNotes(const Document& document);

// An Error if a file could not be written there. Leaves nothing behind.
void CheckWritable(const std::string& path);

}  // namespace commreplay
