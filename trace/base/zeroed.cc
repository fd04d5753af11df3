#include "trace/base/zeroed.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

size_t FindZeros(std::string_view text, size_t count) {
  return text.find(std::string(count, '\0'));
}

}  // namespace

std::optional<std::string> DescribeZeroedStretch(std::string_view text, size_t least_zeros) {
  const size_t offset = FindZeros(text, least_zeros);
  if (offset == text.npos) return std::nullopt;
  const size_t end = std::min(text.find_first_not_of('\0', offset), text.size());
  const auto line = std::ranges::count(text.substr(0, offset), '\n') + 1;
  return ZeroedStretchAt(fmt::format("line {}, offset {}", line, offset), end);
}

std::string_view BeforeZeroedStretch(std::string_view text, size_t least_zeros, bool salvage,
                                     Notes& notes) {
  const std::optional<std::string> fault = DescribeZeroedStretch(text, least_zeros);
  if (!fault) return text;
  if (!salvage) ThrowZeroedStretch(*fault);
  NoteZeroedStretch(notes);
  return text.substr(0, FindZeros(text, least_zeros));
}

std::string ZeroedStretchAt(const std::string& place, size_t end_offset) {
  return fmt::format(
      "{}: zero bytes stand in place of the text up to offset {}, as after a crash or a broken "
      "copy; copy the file again",
      place, end_offset);
}

void ThrowZeroedStretch(std::string_view description) {
  throw Error("{}, or keep what comes before them with --salvage", description);
}

void NoteZeroedStretch(Notes& notes) {
  notes.Add(NoteId::kZeroedStretch,
            "A file has a stretch of zero bytes; all after it is left out.");
}

}  // namespace commreplay
