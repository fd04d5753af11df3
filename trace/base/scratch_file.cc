#include "trace/base/scratch_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "trace/base/error.h"

namespace commreplay {
namespace {

std::string TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

// Not with O_TMPFILE, which network file systems lack.
int OpenWithoutName(const std::string& folder) {
  std::string path = folder + "/.commreplay-XXXXXX";
  const int number = mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) return memfd_create("commreplay", MFD_CLOEXEC);
  unlink(path.c_str());
  return number;
}

}  // namespace

ScratchFile::ScratchFile()
    : folder_(TemporaryFolder()),
      descriptor_(std::make_shared<Descriptor>(OpenWithoutName(folder_))) {
  if (!descriptor_->is_open()) throw Error("cannot open a scratch file: {}", std::strerror(errno));
}

void ScratchFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_->get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      throw Error("cannot write a scratch file in {}: {}; set TMPDIR to a folder with more room",
                  folder_, std::strerror(errno));
    }
    bytes.remove_prefix(written);
    size_bytes_ += written;
  }
}

StoredFile ScratchFile::From(int64_t offset) const {
  return {.path = folder_,
          .descriptor = descriptor_,
          .offset = offset,
          .size_bytes = size_bytes_ - offset};
}

}  // namespace commreplay
