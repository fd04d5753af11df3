#pragma once

#include <span>
#include <string>
#include <string_view>

#include "trace/base/progress.h"
#include "trace/formats/common/read_options.h"
#include "trace/trace.h"

namespace commreplay {

// Counts the files' bytes as they are on disk. It starts again if a folder's archives are opened.
using ReadProgress = ProgressCallback;

// Reads files, folders and archives in any format, compressed or not, as one trace. A folder's
// other files are listed in the notes. Bad input, or input without any communication, is an Error.
Trace ReadTrace(std::span<const std::string> paths, const ReadOptions& options = {},
                const ReadProgress& progress = {});

// Our timelines name this as their generator, so that one in a trace's folder is not taken for a
// profile.
inline constexpr std::string_view kTimelineGenerator = "commreplay --timeline";

// Whether it is an archive, or some format recognises it. It may still turn out to be damaged.
bool IsTrace(const std::string& path);

}  // namespace commreplay
