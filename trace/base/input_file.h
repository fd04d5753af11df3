#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "trace/base/file_list.h"

namespace commreplay {

class ContentStream;

// A file's contents, decompressed if they were gzip or zstd, and without a UTF-8 byte-order mark.
// Only their head is read until more is asked for, so damage further on is an Error only then.
// One thread uses it at a time.
class InputFile {
 public:
  static constexpr size_t kHeadBytes = size_t{64} << 10;

  // Compressed data that ends early is an Error, unless `salvage` asks for what it holds.
  explicit InputFile(const ListedFile& file, bool salvage = false);
  explicit InputFile(std::string path, bool salvage = false);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // For messages and for what the name tells. A member of an archive cannot be opened by it.
  [[nodiscard]] const std::string& path() const { return path_; }

  // The start of the contents, which is enough to recognise most formats.
  [[nodiscard]] std::string_view head() const { return head_; }
  [[nodiscard]] bool is_all_head() const { return head_.size() < kHeadBytes; }

  // All of the contents, which then stay in memory. Prefer a stream for what may be large.
  [[nodiscard]] std::string_view bytes() const;
  // The same if they have been asked for, and else empty.
  [[nodiscard]] std::string_view loaded_bytes() const;
  // From the start, as often as needed. It must not outlive this object.
  [[nodiscard]] ContentStream Stream() const;

  // As it is stored: the contents are about as large, or larger.
  [[nodiscard]] int64_t stored_bytes() const;
  // Reads compressed data to its checksum, unless that has been done.
  [[nodiscard]] bool WasCut() const;

 private:
  struct State;

  void Load() const;

  std::string path_;
  std::string head_;
  std::unique_ptr<State> state_;
};

// Whether `matches` holds for any piece of the contents. Each 1 KiB of them is whole in some piece.
bool AnyPieceOf(const InputFile& file, const std::function<bool(std::string_view)>& matches);

// Windows PowerShell's ">" and Excel's "Unicode text" write UTF-16, which no reader takes.
void RefuseUtf16(const InputFile& file);

}  // namespace commreplay
