#pragma once

#include <clocale>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "trace/base/content_stream.h"

struct archive;

namespace commreplay {

// Goes through a zip or a tar file with libarchive, entry by entry. Its Errors name no file.
class ArchiveReader {
 public:
  struct Entry {
    enum class Kind : uint8_t { kFile, kHardLink, kSymbolicLink, kOther };

    Kind kind = Kind::kOther;
    std::string name;
    std::string target;  // Of a link.
  };

  explicit ArchiveReader(const StoredFile& file);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader();

  // Nothing at the end, also at one that comes early.
  std::optional<Entry> Next();
  // Hands over the contents of that entry in pieces.
  void ReadContents(const std::function<void(std::string_view)>& take);

  [[nodiscard]] bool was_cut() const { return was_cut_; }
  [[nodiscard]] int64_t used_bytes() const { return stream_.used_bytes(); }

 private:
  struct Callbacks;

  bool Succeeded(int status);
  void CheckEnd();

  const StoredFile& file_;
  StreamEnd stream_end_ = StreamEnd::kNotReached;
  ContentStream stream_;
  std::vector<char> buffer_;
  std::exception_ptr stream_error_;  // It must not pass through libarchive.
  bool has_run_dry_ = false;
  bool was_cut_ = false;
  // libarchive gives names in the thread's character set, and none that does not fit it.
  std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> utf8_;
  locale_t outer_locale_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  bool is_open_ = false;
};

}  // namespace commreplay
