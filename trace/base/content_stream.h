#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/decompressor.h"
#include "trace/base/stored_file.h"

namespace commreplay {

enum class StreamEnd : uint8_t { kNotReached, kWhole, kCut };

// A file's contents from start to end, decompressed if they are gzip or zstd, in fixed memory.
// Damage and too much expansion are Errors, and so is a cut unless `salvage` is set.
class ContentStream {
 public:
  // Sets `end` when it gets there. Both that and `file` must outlive it.
  ContentStream(const StoredFile& file, bool salvage, StreamEnd& end);

  // Fills `into`, and returns less than its size only at the end.
  size_t Read(std::span<char> into);
  std::string Read(size_t most_bytes);
  void SkipRest();

  [[nodiscard]] bool is_compressed() const { return decompressor_ != nullptr; }
  // Of the contents. Only where they are not compressed can it be set.
  [[nodiscard]] int64_t offset() const { return offset_; }
  void set_offset(int64_t offset);

  // How many of the file's own bytes have been used, and what share of them that is.
  [[nodiscard]] int64_t used_bytes() const { return fetched_bytes_ - std::ssize(input_); }
  [[nodiscard]] double used_share() const;

 private:
  size_t Decompress(std::span<char> into);
  void Fetch();
  void End(bool is_cut);

  const StoredFile& file_;
  bool salvage_;
  StreamEnd& end_;
  std::unique_ptr<Decompressor> decompressor_;
  std::vector<char> buffer_;
  std::string_view input_;  // What is left in the buffer.
  int64_t fetched_bytes_ = 0;
  int64_t offset_ = 0;
  bool is_between_frames_ = false;
  bool has_ended_ = false;
};

}  // namespace commreplay
