#include "trace/formats/nccl/log/unwrap.h"

#include <algorithm>
#include <array>
#include <utility>

#include "trace/base/text.h"
#include "trace/json/value.h"

namespace commreplay {
namespace {

constexpr char kEscape = '\x1b';
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";  // In logs that were copied from a web page.

// Engines cut long lines into several records, and keep standard output and error apart.
struct Record {
  std::string_view text;
  bool is_stderr = false;
  bool continues = false;
};

// Kubernetes' CRI format: "2026-01-01T00:00:00.123Z stdout F text", with P for a partial line.
std::optional<Record> ParseCriRecord(std::string_view line) {
  constexpr size_t kTagsLength = std::string_view(" stdout F ").size();
  const size_t time_end = line.find(' ');
  if (time_end == line.npos) return std::nullopt;
  const std::string_view tags = line.substr(time_end, kTagsLength);
  if ((!tags.starts_with(" stdout ") && !tags.starts_with(" stderr ")) ||
      (!tags.ends_with(" F ") && !tags.ends_with(" P "))) {
    return std::nullopt;
  }
  return Record{line.substr(time_end + tags.size()), tags.starts_with(" stderr "),
                tags.ends_with(" P ")};
}

// Docker's {"log":"text\n","stream":"stdout",...}, and the like from journald and log collectors.
// Only where records keep their newlines does a missing one mean a partial line.
std::optional<Record> ParseJsonRecord(std::string_view line, bool keeps_newlines,
                                      JsonParser& parser) {
  if (!line.starts_with('{')) return std::nullopt;
  const JsonValue object = parser.TryParse(line);
  for (const std::string_view key : {"log", "message", "MESSAGE", "msg", "textPayload", "line"}) {
    if (!object[key].is_string()) continue;
    Record record{object[key].IfString(), object["stream"].IfString() == "stderr"};
    if (record.text.ends_with('\n')) {
      record.text.remove_suffix(1);
    } else {
      record.continues = keeps_newlines && key == "log";
    }
    return record;
  }
  return std::nullopt;
}

// A code is ESC, "[", parameters and a final letter.
void AppendWithoutColour(std::string_view text, std::string& out) {
  for (size_t at = text.find("\x1b["); at != text.npos; at = text.find("\x1b[")) {
    out.append(text.substr(0, at));
    text.remove_prefix(std::min(text.find_first_not_of("0123456789;?", at + 2), text.size() - 1) +
                       1);
  }
  out.append(text);
}

void ReplaceNoBreakSpaces(std::string& text) {
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_space = text[at] == kNoBreakSpace.front() &&
                          std::string_view{text}.substr(at).starts_with(kNoBreakSpace);
    text[kept++] = is_space ? ' ' : text[at];
    if (is_space) ++at;
  }
  text.resize(kept);
}

bool MayBeWrapped(std::string_view log) {
  if (log.find(kEscape) != log.npos || Contains(log, kNoBreakSpace)) return true;
  while (!log.empty()) {
    const std::string_view line = TakeLine(log);
    if (line.starts_with("{\"") || ParseCriRecord(line)) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> UnwrapLog(std::string_view log) {
  if (!MayBeWrapped(log)) return std::nullopt;
  const bool keeps_newlines = Contains(log, R"(\n",)");
  const bool is_cut = !log.ends_with('\n');
  JsonParser parser;
  std::string plain;
  plain.reserve(log.size());
  std::array<std::string, 2> partial_lines;  // Of standard output and error.
  while (!log.empty()) {
    const std::string_view line = TakeLine(log);
    std::optional<Record> record = ParseJsonRecord(line, keeps_newlines, parser);
    if (!record) record = ParseCriRecord(line);
    if (record) {
      std::string& whole = partial_lines[record->is_stderr ? 1 : 0].append(record->text);
      if (!record->continues) AppendWithoutColour(std::exchange(whole, {}), plain);
    } else {
      AppendWithoutColour(line, plain);
    }
    if (!log.empty() || !is_cut) plain += '\n';
  }
  for (const std::string& partial : partial_lines) {
    if (!partial.empty()) AppendWithoutColour(partial, plain += '\n');
  }
  if (Contains(plain, kNoBreakSpace)) ReplaceNoBreakSpaces(plain);
  return plain;
}

}  // namespace commreplay
