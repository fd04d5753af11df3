#include "trace/base/stored_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "trace/base/file_error.h"
#include "trace/base/limits.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

// Profiles expand about 35 times, and a run of identical calls about 300 times. Only a run of
// identical bytes comes near deflate's own limit of 1032.
constexpr int64_t kMaxExpansion = 500;

bool ExpandsTooMuch(int64_t packed_bytes, int64_t unpacked_bytes) {
  constexpr int64_t kHarmlessBytes = 128 << 20;
  return unpacked_bytes > kHarmlessBytes && unpacked_bytes / kMaxExpansion > packed_bytes;
}

}  // namespace

StoredFile OpenStoredFile(const std::string& path) {
  auto descriptor =
      std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!descriptor->is_open() || fstat(descriptor->get(), &status) != 0) {
    throw FileError(path, "{}", std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) throw FileError(path, "is not a regular file");
  CheckExpansion(path, status.st_size, status.st_size);
  return {.path = path, .descriptor = std::move(descriptor), .size_bytes = status.st_size};
}

size_t ReadStored(const StoredFile& file, int64_t offset, std::span<char> into) {
  const int64_t wanted = std::clamp<int64_t>(file.size_bytes - offset, 0, std::ssize(into));
  for (int64_t done = 0; done < wanted;) {
    const ssize_t got = pread(file.descriptor->get(), into.data() + done, wanted - done,
                              file.offset + offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw FileError(file.path, "{}", std::strerror(errno));
    if (got == 0) throw FileError(file.path, "shrank while it was being read");
    done += got;
  }
  return wanted;
}

void CheckExpansion(const std::string& path, int64_t packed_bytes, int64_t unpacked_bytes) {
  if (unpacked_bytes > kMaxFileBytes) {
    throw FileError(path, "holds more than {}, the limit for one file; record fewer steps",
                    FormatBytes(kMaxFileBytes));
  }
  if (ExpandsTooMuch(packed_bytes, unpacked_bytes)) {
    throw FileError(path, "expands more than {} times, the limit; if it is a trace, unzip it first",
                    kMaxExpansion);
  }
}

void CountInArchive(const StoredFile& member, int64_t unpacked_bytes) {
  // A member that is read again does not count again.
  int64_t counted = *member.counted_bytes;
  do {
    if (unpacked_bytes <= counted) return;
  } while (!member.counted_bytes->compare_exchange_weak(counted, unpacked_bytes));
  const int64_t total_bytes = member.totals->unpacked_bytes += unpacked_bytes - counted;
  constexpr std::string_view kRemedy = "if it holds a trace, unpack it and give the folder";
  if (total_bytes > kMaxFileBytes) {
    throw FileError(member.path, "the archive holds more than {} in all, the limit; {}",
                    FormatBytes(kMaxFileBytes), kRemedy);
  }
  if (ExpandsTooMuch(member.totals->packed_bytes, total_bytes)) {
    throw FileError(member.path, "the archive expands more than {} times in all, the limit; {}",
                    kMaxExpansion, kRemedy);
  }
}

}  // namespace commreplay
