#pragma once

#include <functional>
#include <span>
#include <string>

#include "trace/formats/common/read_options.h"
#include "trace/trace.h"

namespace commreplay {

// Told after each file, by one thread at a time.
using ReadProgress = std::function<void(size_t files_done, size_t files)>;

// Reads files and folders in any format, gzipped or not, as one trace. A folder's other files are
// listed in the notes. Bad input, or input without any communication, is an Error.
Trace ReadTrace(std::span<const std::string> paths, const ReadOptions& options = {},
                const ReadProgress& progress = {});

// Whether some format recognises the file, which may still turn out to be damaged.
bool IsTrace(const std::string& path);

}  // namespace commreplay
