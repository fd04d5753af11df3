#include "trace/base/input_guard.h"

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "trace/base/error.h"

namespace commreplay {
namespace {

// With the time of the last write, since a new file may get the inode of a deleted input.
using FileId = std::tuple<dev_t, ino_t, int64_t, int64_t>;

struct Guard {
  std::atomic<bool> is_on = false;
  std::mutex mutex;
  std::map<FileId, int64_t> openings;
};

Guard& TheGuard() {
  static Guard guard;
  return guard;
}

std::optional<FileId> IdOf(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId{status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// Returns the new count.
int64_t AddOpenings(const std::string& path, int64_t count) {
  Guard& guard = TheGuard();
  const std::optional<FileId> id = guard.is_on ? IdOf(path) : std::nullopt;
  if (!id) return 0;
  const std::lock_guard lock(guard.mutex);
  return guard.openings[*id] += count;
}

}  // namespace

void ProtectInputs(std::span<const std::string> paths) {
  TheGuard().is_on = true;
  for (const std::string& path : paths) MarkAsInput(path);
}

void MarkAsInput(const std::string& path) { AddOpenings(path, 1); }

void MarkAsSkipped(const std::string& path) { AddOpenings(path, -1); }

void RefuseToOverwriteInput(const std::string& path) {
  if (AddOpenings(path, 0) <= 0) return;
  throw Error("{}: the output would overwrite this input; give the output another name", path);
}

}  // namespace commreplay
