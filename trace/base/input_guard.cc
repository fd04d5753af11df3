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
  bool (*is_recording)(const std::string&) = nullptr;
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

void AddOpenings(const std::string& path, int64_t count) {
  Guard& guard = TheGuard();
  const std::optional<FileId> id = guard.is_on ? IdOf(path) : std::nullopt;
  if (!id) return;
  const std::lock_guard lock(guard.mutex);
  guard.openings[*id] += count;
}

// Nothing for a file that was never opened.
std::optional<int64_t> OpeningsOf(const std::string& path) {
  Guard& guard = TheGuard();
  const std::optional<FileId> id = IdOf(path);
  const std::lock_guard lock(guard.mutex);
  if (!id || !guard.openings.contains(*id)) return std::nullopt;
  return guard.openings.at(*id);
}

}  // namespace

void ProtectInputs(std::span<const std::string> paths, bool (*is_recording)(const std::string&)) {
  TheGuard().is_recording = is_recording;
  TheGuard().is_on = true;
  for (const std::string& path : paths) MarkAsInput(path);
}

void MarkAsInput(const std::string& path) { AddOpenings(path, 1); }

void MarkAsSkipped(const std::string& path) { AddOpenings(path, -1); }

void RefuseToOverwriteInput(const std::string& path) {
  const std::optional<int64_t> openings = OpeningsOf(path);
  if (!openings || (*openings <= 0 && !TheGuard().is_recording(path))) return;
  throw Error("{}: the output would overwrite this input; give the output another name", path);
}

}  // namespace commreplay
