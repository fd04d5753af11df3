#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "report/render/render.h"

namespace commreplay {

// Where a report goes, and in what form.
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

// The forms of one report. Only the one asked for is made.
struct Report {
  std::function<Document()> document;
  std::function<std::string()> json;
  std::function<std::string()> junit;
};

// Takes a message for the user that is no part of a report.
using MessageCallback = std::function<void(std::string_view)>;

// CSV and TSV have no place for warnings and notes, so those go to `print`.
std::string RenderReport(const Output& output, const Report& report, const MessageCallback& print);
void PrintWarningsAndNotes(const Document& document, const MessageCallback& print);

// If the file cannot be written, the report goes to standard output before the Error is thrown.
void WriteReport(const Output& output, const Report& report, const MessageCallback& print);

// Calls `write`, which puts a report on standard output because of `fault`, and throws an Error
// that says so.
[[noreturn]] void FallBackToStandardOutput(std::string_view fault,
                                           const std::function<void()>& write);

}  // namespace commreplay
