#include "trace/base/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/input_guard.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void ThrowCannotWrite(std::string_view name) {
  throw Error("{}: cannot write: {}", name, std::strerror(errno));
}

void WriteAll(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) ThrowCannotWrite(name);
    if (written > 0) bytes.remove_prefix(written);
  }
}

std::string FollowLinks(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  return error ? path : target.native();
}

int OpenDirectly(const std::string& path) {
  return IsStandardOutput(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open(path.c_str(), O_WRONLY | O_CLOEXEC);
}

std::optional<TemporaryPath> TemporaryBeside(const fs::path& target) {
  std::error_code absent;
  if (fs::exists(target, absent) && !fs::is_regular_file(target, absent)) return {};
  return std::make_optional<TemporaryPath>(target.parent_path());
}

void MoveFilesInto(const fs::path& target, const fs::path& staged) {
  for (const fs::directory_entry& entry : fs::directory_iterator(target)) {
    RefuseToOverwriteInput(entry.path());
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(target)) {
    const fs::path name = entry.path().filename();
    if (name.native().starts_with('.') || fs::exists(staged / name)) continue;
    throw Error("{}: also holds {}; give a new or empty folder", target.native(), name.native());
  }
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(staged), {})) {
    fs::rename(file, target / file.filename());
  }
}

// A device that is always full refuses even a write of nothing.
void CheckDevice(const std::string& path) {
  const Descriptor device(OpenDirectly(path));
  struct stat status {};
  if (fstat(device.get(), &status) != 0 || !S_ISCHR(status.st_mode)) return;
  if (write(device.get(), "", 0) < 0) ThrowCannotWrite(path);
}

// Only a real write meets a quota.
void WriteAndDropOneBlock(const fs::path& folder, const std::string& name) {
  const TemporaryPath probe(folder);
  const Descriptor file(open(probe.get().c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0600));
  if (!file.is_open()) ThrowCannotWrite(name);
  WriteAll(file.get(), std::string(4096, ' '), name);
  if (fsync(file.get()) != 0) ThrowCannotWrite(name);
}

void RequireRoom(const std::string& path, int64_t needed_bytes, uint64_t room_bytes,
                 std::string_view limit) {
  if (static_cast<uint64_t>(needed_bytes) <= room_bytes) return;
  throw Error(
      "{}: cannot write: the output needs about {}, but {} is {}; make room, or write it "
      "elsewhere",
      path, FormatBytes(needed_bytes), limit, FormatBytes(static_cast<int64_t>(room_bytes)));
}

}  // namespace

// Opening or replacing /dev/stdout would wipe a log that the shell is appending to.
bool IsStandardOutput(std::string_view path) { return path == "-" || path == "/dev/stdout"; }

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)),
      target_(FollowLinks(path_)),
      temporary_(IsStandardOutput(path_) ? std::nullopt : TemporaryBeside(target_)),
      file_(temporary_
                ? open(temporary_->get().c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666)
                : OpenDirectly(path_)) {
  if (!file_.is_open()) ThrowCannotWrite(path_);
  if (temporary_) RefuseToOverwriteInput(path_);
}

void OutputFile::Write(std::string_view bytes) { WriteAll(file_.get(), bytes, path_); }

void OutputFile::Commit() {
  if (!temporary_) return;
  RefuseToOverwriteInput(path_);  // It may have been read since this was opened.
  if (struct stat replaced{}; stat(target_.c_str(), &replaced) == 0) {
    fchmod(file_.get(), replaced.st_mode & ACCESSPERMS);
  }
  // A network file system may report a full disk only now.
  if (fsync(file_.get()) != 0 || std::rename(temporary_->get().c_str(), target_.c_str()) != 0) {
    ThrowCannotWrite(path_);
  }
  temporary_.reset();
}

void WriteFile(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.Write(bytes);
  file.Commit();
}

void WriteFolder(const std::string& path, const std::function<void(const std::string&)>& write) {
  try {
    const bool exists = fs::exists(path);
    if (exists && !fs::is_directory(path)) throw Error("{}: is a file; give a folder", path);
    const fs::path target = fs::path(path + "/").parent_path();  // Without a closing slash.
    const TemporaryPath staging(exists ? target : target.parent_path());
    fs::create_directory(staging.get());
    write(staging.get());
    exists ? MoveFilesInto(target, staging.get()) : fs::rename(staging.get(), target);
  } catch (const fs::filesystem_error& error) {
    throw Error("{}: cannot write: {}", path, error.code().message());
  }
}

void CheckWritable(const std::string& path) {
  if (path.empty()) throw Error("the name of an output file is empty");
  // Opening and closing a pipe would tell its reader that the report had ended.
  if (std::error_code absent; fs::is_fifo(path, absent)) return;
  const OutputFile uncommitted(path);
}

void CheckRoomFor(std::span<const PlannedFile> files) {
  rlimit file_size{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &file_size);
  std::map<dev_t, int64_t> bytes_by_disk;
  for (const auto& [path, size_bytes] : files) {
    std::error_code absent;
    if (IsStandardOutput(path) || fs::is_character_file(path, absent)) CheckDevice(path);
    if (IsStandardOutput(path) || fs::is_other(path, absent)) continue;
    RequireRoom(path, size_bytes, file_size.rlim_cur, "the limit on a file's size (ulimit -f)");
    const fs::path folder = fs::absolute(FollowLinks(path)).parent_path();
    struct stat status {};
    struct statvfs disk {};
    if (stat(folder.c_str(), &status) != 0) ThrowCannotWrite(path);
    if (!bytes_by_disk.contains(status.st_dev)) WriteAndDropOneBlock(folder, path);
    const int64_t needed_bytes = bytes_by_disk[status.st_dev] += size_bytes;
    // Some network file systems give no sizes.
    if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) continue;
    RequireRoom(path, needed_bytes, disk.f_bavail * disk.f_frsize, "the free space on its disk");
  }
}

void WriteStandardOutput(std::string_view bytes) {
  WriteAll(STDOUT_FILENO, bytes, "standard output");
}

}  // namespace commreplay
