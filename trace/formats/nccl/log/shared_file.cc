#include "trace/formats/nccl/log/shared_file.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <set>
#include <vector>

#include "trace/base/text.h"
#include "trace/formats/nccl/log/line.h"

namespace commreplay {
namespace {

// The runs of letters that cannot be part of a hexadecimal number.
std::vector<std::string_view> WordsOf(std::string_view line) {
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  std::vector<std::string_view> words;
  for (auto end = line.begin(); end != line.end();) {
    const auto begin = std::find_if(end, line.end(), is_letter);
    end = std::find_if_not(begin, line.end(), is_letter);
    const std::string_view word(begin, end);
    if (word.find_first_not_of("abcdefx") != std::string_view::npos) words.push_back(word);
  }
  return words;
}

// A launcher's, as "3: " or "[rank3]:". NCCL's own time stamp, and what is left of a line that was
// written over, are none.
bool IsLabel(std::string_view lead) {
  lead = Trim(lead);
  return lead.ends_with(':') || lead.ends_with(')') ||
         (lead.ends_with(']') && !Contains(lead, ":"));
}

// RCCL's version message goes on over lines without a prefix.
bool ContinuesVersionMessage(std::string_view line) {
  constexpr std::string_view kLabels[] = {"HIP version ", "ROCm version ",
                                          "Hostname     :", "Librccl path :"};
  return std::ranges::any_of(kLabels, [&](auto label) { return line.starts_with(label); });
}

// What is left of "... [nranks=2] stream 0x7b".
bool IsEndOfCall(std::string_view line) {
  constexpr std::string_view kLabel = "] stream ";
  const size_t pointer = line.rfind("0x");
  if (pointer == line.npos) return false;
  return line.substr(0, pointer).ends_with(kLabel) || kLabel.ends_with(line.substr(0, pointer));
}

int64_t Occurrences(std::string_view text, std::string_view part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

bool HasCoveredCall(std::string_view log) {
  int64_t starts_less_ends = 0;
  bool has_cut_call = false;  // Another message follows its start on one line.
  bool follows_whole_call = false;
  while (!log.empty()) {
    const std::string_view line = TakeLine(log);
    const int64_t starts = Occurrences(line, ": opCount ");
    const int64_t ends = Occurrences(line, " [nranks=");
    if (follows_whole_call && starts == 0 && ends > 0) return true;
    follows_whole_call = starts > 0 && ends > 0;
    has_cut_call = has_cut_call || (starts > ends && Occurrences(line, "NCCL INFO") > 1);
    starts_less_ends += starts - ends;
  }
  return has_cut_call && starts_less_ends > 0;
}

}  // namespace

SharedFile InspectSharedFile(std::string_view log) {
  constexpr size_t kMostWords = 4096;
  constexpr size_t kMostOtherLines = 256;
  SharedFile file{.has_covered_call = HasCoveredCall(log)};
  std::set<std::string_view> nccl_words;
  std::vector<std::string_view> other_lines;
  std::vector<LogMessage> messages;
  int64_t labelled_less_bare = 0;
  bool has_bare_version = false;
  const char* const start = log.data();
  while (!log.empty()) {
    const std::string_view line = TakeLine(log);
    // Before 2.22 it goes to standard output without a prefix, but to NCCL_DEBUG_FILE with one.
    has_bare_version = has_bare_version || IsVersionMessage(line);
    if (!Contains(line, "NCCL ") && !ContinuesVersionMessage(line)) {
      if (!line.empty() && other_lines.size() < kMostOtherLines) other_lines.push_back(line);
      // `tail -c` cuts the first line.
      file.has_torn_lines = file.has_torn_lines || (line.data() != start && IsEndOfCall(line));
      continue;
    }
    FindMessages(line, messages);
    file.has_torn_lines = file.has_torn_lines || messages.size() > 1;
    if (!messages.empty()) labelled_less_bare += IsLabel(messages.front().lead) ? 1 : -1;
    if (nccl_words.size() >= kMostWords) continue;
    for (const std::string_view word : WordsOf(line)) nccl_words.insert(word);
  }
  const auto is_foreign = [&](std::string_view word) {
    return std::ranges::none_of(nccl_words,
                                [&](std::string_view own) { return Contains(own, word); });
  };
  const int64_t foreign_lines = std::ranges::count_if(other_lines, [&](std::string_view line) {
    return !Contains(line, "0x") && std::ranges::any_of(WordsOf(line), is_foreign);
  });
  // Now and then two torn words make a new one.
  file.is_job_output =
      has_bare_version || labelled_less_bare > 0 || 4 * foreign_lines > std::ssize(other_lines);
  return file;
}

}  // namespace commreplay
