#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "trace/base/descriptor.h"
#include "trace/base/temporary_path.h"

namespace commreplay {

// A file that appears whole, on Commit(), or not at all. Until then a file of the same name keeps
// its contents. A device or a pipe is written to directly, and "-" is standard output. An input is
// never replaced; see input_guard.h.
class OutputFile {
 public:
  explicit OutputFile(std::string path);

  // Each call is a system call, so pass large pieces.
  void Write(std::string_view bytes);
  void Commit();

 private:
  std::string path_;
  std::string target_;                      // `path_` with links followed.
  std::optional<TemporaryPath> temporary_;  // None for a device or a pipe, and once committed.
  Descriptor file_;
};

void WriteFile(const std::string& path, std::string_view bytes);

// Calls write(a new, empty folder), and then makes what it wrote the contents of `path`. If that
// throws, `path` stays as it was. A folder that holds any file but those now written is refused,
// since what is left over would be read as part of the output.
void WriteFolder(const std::string& path, const std::function<void(const std::string&)>& write);

// An Error if a file could not be written there. Leaves nothing behind.
void CheckWritable(const std::string& path);

struct PlannedFile {
  std::string path;
  int64_t size_bytes = 0;
};

// An Error if a full disk, a quota or the limit on a file's size would stop these files.
void CheckRoomFor(std::span<const PlannedFile> files);

bool IsStandardOutput(std::string_view path);

// A full disk or a closed pipe is an Error.
void WriteStandardOutput(std::string_view bytes);

}  // namespace commreplay
