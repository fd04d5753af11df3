#include "trace/base/input_file.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>

#include "trace/base/descriptor.h"
#include "trace/base/file_error.h"
#include "trace/base/input_guard.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

// Unmapping a file stalls every thread, which costs more than copying a small one.
constexpr size_t kMaxCopiedBytes = 64 << 10;

void CheckSize(const std::string& path, size_t size_bytes) {
  if (size_bytes > kMaxFileBytes) {
    throw FileError(path, "holds more than {}, the limit for one file; record fewer steps",
                    FormatBytes(kMaxFileBytes));
  }
}

// Profiles expand about 35 times, and a run of identical calls about 300 times. Only a run of
// identical bytes comes near deflate's own limit of 1032.
constexpr size_t kMaxExpansion = 500;

bool ExpandsTooMuch(size_t zipped_bytes, size_t unzipped_bytes) {
  constexpr size_t kHarmlessBytes = 128 << 20;
  return unzipped_bytes > kHarmlessBytes && unzipped_bytes / kMaxExpansion > zipped_bytes;
}

// Links to folders are followed last, so that a folder is listed once, under its real name.
std::vector<std::string> FilesUnder(const std::string& folder) {
  // A link that leads back up would take in everything beside the folder.
  std::set<fs::path> entered;
  for (fs::path above = fs::canonical(folder); above.has_relative_path();) {
    above = above.parent_path();
    entered.insert(above);
  }
  const auto enter = [&](const fs::path& path) {
    return entered.insert(fs::canonical(path)).second;
  };
  std::vector<std::string> files;
  for (std::deque<fs::path> roots = {folder}; !roots.empty(); roots.pop_front()) {
    if (!enter(roots.front())) continue;
    for (auto entry = fs::recursive_directory_iterator(roots.front()); entry != fs::end(entry);
         ++entry) {
      if (entry->path().filename().native().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file() || !entry->exists()) {  // A broken link must be reported.
        files.push_back(entry->path());
      } else if (entry->is_directory() && entry->is_symlink()) {
        roots.push_back(entry->path());
      } else if (entry->is_directory() && !enter(entry->path())) {
        entry.disable_recursion_pending();
      }
    }
  }
  std::sort(files.begin(), files.end(), [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return files;
}

}  // namespace

InputFile::InputFile(std::string path, bool salvage) : path_(std::move(path)) {
  MarkAsInput(path_);
  Load();
  if (bytes_.starts_with(kGzipMagic) && !InflateAtOnce()) InflateStream();
  if (gzip_was_cut_ && !salvage) {
    throw FileError(
        path_,
        "the gzip stream ends early, at offset {} of its contents; copy the file again, or "
        "keep a trace's whole records with --salvage",
        bytes_.size());
  }
  if (bytes_.starts_with(kUtf8Mark)) bytes_.remove_prefix(kUtf8Mark.size());
}

void InputFile::Load() {
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file.is_open() || fstat(file.get(), &status) != 0) {
    throw FileError(path_, "{}", std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) throw FileError(path_, "is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  CheckSize(path_, size);
  if (size <= kMaxCopiedBytes) {
    copy_.resize(size + kPaddingBytes);
    const ssize_t got = read(file.get(), copy_.data(), size);
    if (got < 0) throw FileError(path_, "{}", std::strerror(errno));
    if (got != status.st_size) throw FileError(path_, "shrank while it was being read");
    bytes_ = {copy_.data(), size};
    return;
  }
  // Mapping the file over the start of a larger region leaves zeros behind it as padding.
  memory_ = Mapping(size + kPaddingBytes);
  if (mmap(memory_.data(), size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
    throw FileError(path_, "{}", std::strerror(errno));
  }
  bytes_ = {memory_.data(), size};
}

// libdeflate is three times as fast as zlib, but needs the size beforehand. The trailer gives it
// for a whole, single stream under 4 GiB.
bool InputFile::InflateAtOnce() {
  uint32_t size = 0;
  if (bytes_.size() < sizeof size) return false;
  std::memcpy(&size, bytes_.end() - sizeof size, sizeof size);
  if (ExpandsTooMuch(bytes_.size(), size)) return false;

  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  Mapping inflated(size + kPaddingBytes);
  size_t consumed = 0;
  if (libdeflate_gzip_decompress_ex(inflater.get(), bytes_.data(), bytes_.size(), inflated.data(),
                                    size, &consumed, nullptr) != LIBDEFLATE_SUCCESS ||
      consumed != bytes_.size()) {
    return false;
  }
  memory_ = std::move(inflated);
  bytes_ = {memory_.data(), size};
  return true;
}

// Not with gzread, which in zlib 1.3.2 can take a cut stream for a whole one.
void InputFile::InflateStream() {
  constexpr size_t kChunkBytes = 16 << 20;
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  Mapping inflated(kChunkBytes + kPaddingBytes);
  std::string_view rest = bytes_;
  size_t size = 0;
  int status = Z_OK;
  while (status == Z_OK) {
    const size_t offered_bytes = std::min(rest.size(), kChunkBytes);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = offered_bytes;
    stream.next_out = reinterpret_cast<Bytef*>(inflated.data() + size);
    stream.avail_out = kChunkBytes;
    status = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(offered_bytes - stream.avail_in);
    size += kChunkBytes - stream.avail_out;
    CheckSize(path_, size);
    if (ExpandsTooMuch(bytes_.size() - rest.size(), size)) {
      throw FileError(path_,
                      "expands more than {} times, the limit; if it is a trace, unzip it first",
                      kMaxExpansion);
    }
    inflated.Resize(size + kChunkBytes + kPaddingBytes);
    // Another stream may follow. Anything else is padding, as for gzip itself.
    if (status == Z_STREAM_END && rest.starts_with(kGzipMagic[0])) status = inflateReset(&stream);
  }
  if (status != Z_STREAM_END && status != Z_BUF_ERROR) {
    throw FileError(path_, "the gzip data is damaged; copy the file again");
  }
  gzip_was_cut_ = status == Z_BUF_ERROR;
  memory_ = std::move(inflated);
  bytes_ = {memory_.data(), size};
}

void RefuseUtf16(const InputFile& file) {
  if (file.head().starts_with("\xFF\xFE") || file.head().starts_with("\xFE\xFF")) {
    throw FileError(file.path(), "is UTF-16 text; save it as UTF-8");
  }
}

std::vector<ListedFile> ListFiles(std::span<const std::string> paths) {
  std::vector<ListedFile> files;
  std::set<std::string> seen;
  const auto add = [&](const std::string& path, bool named) {
    if (seen.insert(fs::absolute(path).lexically_normal()).second) files.push_back({path, named});
  };
  for (const std::string& path : paths) {
    try {
      if (!fs::exists(path)) throw FileError(path, "no such file or folder");
      if (fs::is_directory(path)) {
        for (const std::string& file : FilesUnder(path)) add(file, false);
      } else {
        add(path, true);
      }
    } catch (const fs::filesystem_error& error) {
      throw FileError(path, "{}", error.code().message());
    }
  }
  return files;
}

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace commreplay
