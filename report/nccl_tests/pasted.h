#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace commreplay {

// What a line of a log gains on its way through a terminal, a web page or a spreadsheet.

// Without colour codes, and with plain spaces for non-breaking ones.
std::string PlainLine(std::string_view line);

// Bars and semicolons part words too, as in Markdown and spreadsheets.
std::vector<std::string_view> SplitWords(std::string_view line);

using Words = std::span<const std::string_view>;

// The words after the first that is `keyword`, in any letter case.
Words After(Words words, std::string_view keyword);
std::optional<int64_t> IntegerAfter(Words words, std::string_view keyword);

// Joined by single spaces, and printable.
std::string Phrase(Words words);

// What a launcher puts before each line of one process: "[1,0]<stdout>" or "0". May be empty.
std::string_view LauncherTag(Words words);

// Whether a line in lower case stands for some that were left out: "...", "[snip]".
bool MarksOmission(std::string_view lower);

// Whether a line holds as many numbers as a row does, however they are written.
bool ResemblesRow(std::string_view line);

// For such a line that could not be read: the likely cause, and the remedy.
std::string_view WhyUnreadable(std::string_view line);

}  // namespace commreplay
