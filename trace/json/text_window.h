#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/content_stream.h"
#include "trace/base/input_file.h"

namespace commreplay {

// The part of a JSON text that is in memory, as it moves through the text. The text ends at its
// first zero byte (see trace/base/zeroed.h).
class TextWindow {
 public:
  explicit TextWindow(std::string_view whole);
  explicit TextWindow(const InputFile& file);

  // Good until the window changes.
  [[nodiscard]] std::string_view text() const { return text_; }
  // Of its start in the whole text.
  [[nodiscard]] size_t offset() const { return offset_; }
  [[nodiscard]] bool reaches_end() const { return reaches_end_; }

  // Lets go of the first `done_bytes`, and fills up. Places in the window fall by as much.
  void Slide(size_t done_bytes);
  // Takes in so much more, if there is. Places stay.
  void Grow(size_t more_bytes);

  // "line 12, offset 3456", in the whole text. Lines are not counted until then, so this is slow.
  [[nodiscard]] std::string PlaceOf(size_t offset) const;

  // Once it reaches the end: whether zero bytes made it, and what to say of them.
  [[nodiscard]] bool is_zeroed() const { return is_zeroed_; }
  [[nodiscard]] std::string DescribeZeros() const;

 private:
  void Show(std::string_view text, size_t checked_bytes);

  const InputFile* file_ = nullptr;
  std::optional<ContentStream> stream_;
  std::vector<char> buffer_;
  std::string_view whole_;  // Where there is no stream.
  std::string_view text_;
  size_t offset_ = 0;
  bool reaches_end_ = true;
  bool is_zeroed_ = false;
};

}  // namespace commreplay
