#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "trace/base/input_file.h"

namespace commreplay {

// Told how far long work has come, in any unit, by one thread at a time. `done` never falls, and
// equals `total` at the end. It may be empty.
using ProgressCallback = std::function<void(int64_t done, int64_t total)>;

// Adds up the progress of files that are read side by side, each by its size on disk.
class FilesProgress {
 public:
  FilesProgress(std::span<const ListedFile> files, ProgressCallback callback);

  // `share` is from 0 to 1.
  void Advance(size_t file, double share);
  ProgressCallback Of(size_t file);

 private:
  ProgressCallback callback_;
  std::vector<int64_t> size_bytes_;  // These two are by file.
  std::vector<int64_t> done_bytes_;
  int64_t all_size_bytes_ = 0;
  int64_t all_done_bytes_ = 0;
  std::mutex mutex_;
};

// While it lives, passes on how far this thread's parser has come in `file`. So the shared parsers
// report for every format, and no reader has to hand a callback down to them.
class ParseProgress {
 public:
  ParseProgress(const InputFile& file, ProgressCallback callback);
  ParseProgress(const ParseProgress&) = delete;
  ParseProgress& operator=(const ParseProgress&) = delete;
  ~ParseProgress();

  // Cheap enough for every record. A place outside bytes(), or behind an earlier one, is ignored.
  static void Reached(const char* place);
  // For a stream, from 0 to 1.
  static void ReachedShare(double share);

 private:
  const InputFile& file_;
  ProgressCallback callback_;
  size_t reported_bytes_ = 0;
  double reported_share_ = 0;
  ParseProgress* outer_;
};

}  // namespace commreplay
