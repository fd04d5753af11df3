#pragma once

#include <string>
#include <vector>

#include "trace/formats/common/recording.h"
#include "trace/formats/read.h"
#include "trace/trace.h"

namespace commreplay {

// A call on float32 data; see SetBuffers for the size.
Call Collective(Op op, int64_t share_bytes, int32_t group_size, int32_t group_slot = 0);
Call SendTo(int32_t peer, int64_t bytes, int32_t group_slot = 0);
Call RecvFrom(int32_t peer, int64_t bytes, int32_t group_slot = 0);

// A trace with a list of calls for each rank. Slot 0 is the whole job, and slot n the rank's own
// among the groups in `partitions[n - 1]`.
using Partition = std::vector<std::vector<int32_t>>;
Trace TraceOf(const std::vector<std::vector<Call>>& ranks,
              const std::vector<Partition>& partitions = {});

// Writes files with these names and contents into a folder, and reads it.
struct NamedContents {
  std::string name;
  std::string contents;
};
Trace ReadFiles(const std::vector<NamedContents>& files, const ReadOptions& options = {});

}  // namespace commreplay
