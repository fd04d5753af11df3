#pragma once

#include <string>
#include <string_view>

namespace commreplay {

// Whether a file that starts like this is a dump of NCCL's example profiler plugin. It looks like a
// PyTorch profile, so no reader may be offered it.
bool IsExampleProfilerDump(std::string_view head);

// For the start of a file that no reader takes: why it cannot be read although it may hold a trace,
// and the remedy, as in "is an archive; unpack it". Empty if nothing suggests a trace.
std::string WhyNoReaderTakes(std::string_view path, std::string_view head);

}  // namespace commreplay
