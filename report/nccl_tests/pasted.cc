#include "report/nccl_tests/pasted.h"

#include <algorithm>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int64_t kLeastNumbersInRow = 8;

std::vector<std::string_view> SplitAtAny(std::string_view line, std::string_view gaps) {
  std::vector<std::string_view> words;
  for (size_t begin = 0; (begin = line.find_first_not_of(gaps, begin)) != line.npos;) {
    words.push_back(line.substr(begin, line.find_first_of(gaps, begin) - begin));
    begin += words.back().size();
  }
  return words;
}

// "34,88", but not the "262,144" of a grouped integer: nccl-tests prints two decimals at most.
bool HasDecimalComma(std::string_view word) {
  const std::vector<std::string_view> parts = Split(word, ',');
  return parts.size() == 2 && ParseInteger(parts[0]) && ParseInteger(parts[1]) &&
         parts[1].size() <= 2;
}

}  // namespace

std::string PlainLine(std::string_view line) {
  constexpr std::string_view kEscape = "\x1B[";
  constexpr std::string_view kNonBreakingSpace = "\u00A0";
  std::string plain;
  while (!line.empty()) {
    size_t length = 1;
    if (line.starts_with(kEscape)) {
      // Parameters, and then the letter that ends the code.
      length = std::min(line.find_first_not_of("0123456789;:?", kEscape.size()), line.size()) + 1;
    } else if (line.starts_with(kNonBreakingSpace)) {
      length = kNonBreakingSpace.size();
      plain += ' ';
    } else {
      plain += line.front();
    }
    line.remove_prefix(std::min(length, line.size()));
  }
  return plain;
}

std::vector<std::string_view> SplitWords(std::string_view line) {
  return SplitAtAny(line, " \t|;");
}

Words After(Words words, std::string_view keyword) {
  const auto found = std::find_if(words.begin(), words.end(), [&](std::string_view word) {
    return word.size() == keyword.size() && Lowercase(word) == keyword;
  });
  return found == words.end() ? Words() : Words(found + 1, words.end());
}

std::optional<int64_t> IntegerAfter(Words words, std::string_view keyword) {
  const Words rest = After(words, keyword);
  return rest.empty() ? std::nullopt : ParseInteger(rest.front());
}

std::string Phrase(Words words) {
  return Printable(Join(std::vector<std::string>(words.begin(), words.end()), " "));
}

std::string_view LauncherTag(Words words) {
  if (words.empty()) return {};
  const std::string_view word = words.front();
  const std::string_view tag = word.substr(0, word.find(':'));
  if (tag == word) return {};
  // Not the hour of a time of day.
  const bool is_task = ParseInteger(tag) && word.rfind(':') == tag.size();
  return is_task || tag.ends_with('>') ? tag : std::string_view();
}

bool MarksOmission(std::string_view lower) {
  constexpr std::string_view kMarks[] = {"...", "…", "snip", "omitted", "truncated"};
  return !Contains(lower, "ccl ") &&
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return Contains(lower, mark); });
}

bool ResemblesRow(std::string_view line) {
  const auto is_number = [](std::string_view word) { return ParseReal(word).has_value(); };
  // NCCL lists the ranks of its rings.
  return !Contains(line, "NCCL ") &&
         std::ranges::count_if(SplitAtAny(line, " \t|;,\""), is_number) >= kLeastNumbersInRow;
}

std::string_view WhyUnreadable(std::string_view line) {
  if (std::ranges::any_of(SplitAtAny(line, " \t|;\""), HasDecimalComma)) {
    return "it has decimal commas; replace them with points";
  }
  if (Contains(line, ",")) {
    return "it has commas; part the columns with spaces, and write numbers without separators";
  }
  return "give the log as nccl-tests printed it";
}

}  // namespace commreplay
