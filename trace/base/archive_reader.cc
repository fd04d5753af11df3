#include "trace/base/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cstdio>
#include <new>

#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

std::string TextOf(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

struct ArchiveReader::Callbacks {
  static la_ssize_t Read(archive* /*archive*/, void* self, const void** bytes) {
    ArchiveReader& reader = *static_cast<ArchiveReader*>(self);
    try {
      const size_t size = reader.stream_.Read(reader.buffer_);
      reader.has_run_dry_ = size == 0;
      *bytes = reader.buffer_.data();
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      reader.stream_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  // A zip file's table of contents is at its end.
  static la_int64_t Seek(archive* /*archive*/, void* self, la_int64_t offset, int whence) {
    ArchiveReader& reader = *static_cast<ArchiveReader*>(self);
    const int64_t size = reader.file_.size_bytes;
    const int64_t origin = whence == SEEK_END   ? size
                           : whence == SEEK_CUR ? reader.stream_.offset()
                                                : 0;
    reader.stream_.set_offset(origin + std::clamp<int64_t>(offset, -size, size));
    reader.has_run_dry_ = false;
    return reader.stream_.offset();
  }
};

ArchiveReader::ArchiveReader(const StoredFile& file)
    : file_(file),
      stream_(file, /*salvage=*/true, stream_end_),
      buffer_(256 << 10),
      utf8_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr), freelocale),
      outer_locale_(uselocale(nullptr)),
      archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  // Naming each format keeps the others, and the libraries that they need, out of the program.
  archive_read_support_format_tar(archive_.get());
  archive_read_support_format_zip(archive_.get());
  archive_read_set_callback_data(archive_.get(), this);
  archive_read_set_read_callback(archive_.get(), Callbacks::Read);
  if (!stream_.is_compressed()) archive_read_set_seek_callback(archive_.get(), Callbacks::Seek);
  uselocale(utf8_.get());
}

ArchiveReader::~ArchiveReader() { uselocale(outer_locale_); }

std::optional<ArchiveReader::Entry> ArchiveReader::Next() {
  if (was_cut_ || (!is_open_ && !Succeeded(archive_read_open1(archive_.get())))) return {};
  is_open_ = true;
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(archive_.get(), &header);
  if (status == ARCHIVE_EOF) CheckEnd();
  // A warning is about an owner or an attribute, or a name in another character set.
  if (status == ARCHIVE_EOF || (status != ARCHIVE_WARN && !Succeeded(status))) return {};

  Entry entry{.name = TextOf(archive_entry_pathname(header))};
  if (const char* target = archive_entry_hardlink(header)) {
    entry.kind = Entry::Kind::kHardLink;
    entry.target = target;
  } else if (archive_entry_filetype(header) == AE_IFLNK) {
    entry.kind = Entry::Kind::kSymbolicLink;
    entry.target = TextOf(archive_entry_symlink(header));
  } else if (archive_entry_filetype(header) == AE_IFREG) {
    entry.kind = Entry::Kind::kFile;
  }
  if (archive_entry_is_encrypted(header) != 0) {
    throw Error("{} is encrypted; unpack the archive, and give the folder", Printable(entry.name));
  }
  return entry;
}

void ArchiveReader::ReadContents(const std::function<void(std::string_view)>& take) {
  for (int64_t done = 0;;) {
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = done;
    const int status = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
    if (status != ARCHIVE_EOF && !Succeeded(status)) return;
    while (done < offset) {  // A sparse file's hole.
      const std::string zeros(std::min<int64_t>(offset - done, std::ssize(buffer_)), '\0');
      take(zeros);
      done += std::ssize(zeros);
    }
    if (status == ARCHIVE_EOF) return;
    take({static_cast<const char*>(bytes), size});
    done += static_cast<int64_t>(size);
  }
}

// False for a cut. Any other failure is thrown.
bool ArchiveReader::Succeeded(int status) {
  if (stream_error_) std::rethrow_exception(stream_error_);
  if (status == ARCHIVE_OK) return true;
  was_cut_ = has_run_dry_;
  if (was_cut_) return false;
  throw Error("cannot be unpacked ({}); copy the archive again, or unpack it and give the folder",
              Printable(Trim(TextOf(archive_error_string(archive_.get())))));
}

void ArchiveReader::CheckEnd() {
  Succeeded(ARCHIVE_OK);
  // libarchive does not miss the empty block that ends a tar file.
  const bool is_tar =
      (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  const bool lacks_last_block =
      archive_filter_bytes(archive_.get(), 0) == archive_read_header_position(archive_.get());
  stream_.SkipRest();  // The checksum comes last.
  was_cut_ = (is_tar && lacks_last_block) || stream_end_ == StreamEnd::kCut;
}

}  // namespace commreplay
