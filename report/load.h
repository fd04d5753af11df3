#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "report/nccl_tests/results.h"
#include "report/result.h"
#include "trace/base/input_file.h"
#include "trace/base/notes.h"

namespace commreplay {

struct LoadedResult {
  std::string path;  // With "#2" and so on behind it, where a log holds several runs.
  Result result;
};

struct UnreadableFile {
  std::string path;
  std::string reason;  // The place, the cause and the remedy, without the path.
};

struct LoadedResults {
  std::vector<LoadedResult> results;  // Failed runs too: see Result::status().
  // Damaged results and logs, and files of other kinds that the user named one by one.
  std::vector<UnreadableFile> unreadable;
  // What else lay in the folders.
  std::vector<std::string> other_files;
  int files_read_by_caller = 0;
};

// Is offered each file that is neither a result nor a log, and returns whether it has read it.
using OtherFileReader = std::function<bool(const ListedFile&)>;

// Reads the result files and nccl-tests logs among `paths` and, at any depth, in the folders among
// them, telling them by their content. A text without a table is a failed run if it tells of a
// failure or is named like the other runs. Only a path that does not exist is an Error.
LoadedResults LoadResults(std::span<const std::string> paths, const LogAssumptions& assumed = {},
                          const OtherFileReader& read_other = {});

// Throws an Error if a file was unreadable or nothing was read.
void RequireAllRead(const LoadedResults& loaded, std::span<const std::string> paths);

// A note that names some of the other files, if there are any.
Notes NotesOnOtherFiles(const LoadedResults& loaded);

}  // namespace commreplay
