#pragma once

#include <string_view>

namespace commreplay {

// What the lines of a log tell of how its processes came to share it.
struct SharedFile {
  // It has the job's own lines or a launcher's labels, so it was appended to and not written over.
  bool is_job_output = false;
  // Part of a call's line is gone. Output that merely mixes has every part somewhere.
  bool has_covered_call = false;
  // A line holds several messages, or only the end of a call.
  bool has_torn_lines = false;
};

SharedFile InspectSharedFile(std::string_view log);

}  // namespace commreplay
