#include "trace/json/text_window.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "trace/base/progress.h"
#include "trace/base/zeroed.h"

namespace commreplay {
namespace {

// Small enough to stay in the processor's cache between decompressing and parsing.
constexpr size_t kWindowBytes = 384 << 10;

}  // namespace

TextWindow::TextWindow(std::string_view whole) : whole_(whole) { Show(whole, 0); }

TextWindow::TextWindow(const InputFile& file) : TextWindow(file.loaded_bytes()) {
  if (whole_.size() >= file.head().size()) return;
  file_ = &file;
  stream_.emplace(file.Stream());
  reaches_end_ = false;
  Grow(kWindowBytes);
}

void TextWindow::Slide(size_t done_bytes) {
  text_.remove_prefix(done_bytes);
  offset_ += done_bytes;
  if (reaches_end_) return;
  std::memmove(buffer_.data(), text_.data(), text_.size());
  text_ = {buffer_.data(), text_.size()};
  if (text_.size() < kWindowBytes) Grow(kWindowBytes - text_.size());
}

void TextWindow::Grow(size_t more_bytes) {
  if (reaches_end_ || !stream_) return;
  const size_t size = text_.size();
  if (buffer_.size() < size + more_bytes) buffer_.resize(size + more_bytes);
  const size_t read_bytes = stream_->Read({buffer_.data() + size, more_bytes});
  reaches_end_ = read_bytes < more_bytes;
  Show({buffer_.data(), size + read_bytes}, size);
  ParseProgress::ReachedShare(stream_->used_share());
}

void TextWindow::Show(std::string_view text, size_t checked_bytes) {
  text_ = text.substr(0, text.find('\0', checked_bytes));
  is_zeroed_ = text_.size() < text.size();
  reaches_end_ = reaches_end_ || is_zeroed_;
}

std::string TextWindow::PlaceOf(size_t offset) const {
  int64_t line = 1 + std::ranges::count(whole_.substr(0, offset), '\n');
  if (file_ != nullptr) {
    ContentStream again = file_->Stream();
    for (size_t done = 0; done < offset; done += kWindowBytes) {
      line += std::ranges::count(again.Read(std::min(kWindowBytes, offset - done)), '\n');
    }
  }
  return fmt::format("line {}, offset {}", line, offset);
}

std::string TextWindow::DescribeZeros() const {
  const size_t first = offset_ + text_.size();
  size_t end = std::min(whole_.find_first_not_of('\0', first), whole_.size());
  if (file_ != nullptr) {
    ContentStream again = file_->Stream();
    for (bool goes_on = true; goes_on;) {
      const std::string piece = again.Read(kWindowBytes);
      const size_t other = piece.find_first_not_of('\0', first - std::min(first, end));
      goes_on = other == std::string::npos && piece.size() == kWindowBytes;
      end += std::min(other, piece.size());
    }
  }
  return ZeroedStretchAt(PlaceOf(first), end);
}

}  // namespace commreplay
